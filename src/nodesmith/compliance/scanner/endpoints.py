"""Which API paths a platform scan reads, and which it may. No I/O."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import parse_qsl, quote, unquote

from nodesmith.compliance.content.model import Benchmark, Endpoint
from nodesmith.compliance.content.selection import Resolved
from nodesmith.compliance.content.template import render
from nodesmith.errors import InputError

VERSION = "/version"
OPENSHIFT = "/apis/config.openshift.io/v1/clusteroperators/openshift-apiserver"

# Content tells the kind of cluster from these, without asking for them.
_ALWAYS = (
    Endpoint(VERSION),
    Endpoint("/api/v1/nodes"),
    Endpoint(OPENSHIFT, is_quiet=True),
    Endpoint("/apis/config.openshift.io/v1/infrastructures/cluster", is_quiet=True),
    Endpoint("/apis/config.openshift.io/v1/networks/cluster", is_quiet=True),
)
_OWN_POD = "/api/v1/namespaces/openshift-compliance/pods/api-checks-pod"

_NAME = r"/(?!\.\.?(?:/|$))[^/\x00-\x20]+"
# Objects and lists of them. A GET of another subresource, such as `proxy`, can do anything.
_API_PATH = re.compile(
    rf"/version|/apis?|/apis{_NAME}|(?:/api/v1|/apis{_NAME}{_NAME})(?!/watch/|/proxy/)"
    rf"(?:/namespaces{_NAME})?(?:{_NAME}(?:{_NAME}(?:/status|/scale)?)?)?"
)
_SELECTORS = ("labelSelector", "fieldSelector")


def wanted_endpoints(
    benchmark: Benchmark, resolved: Resolved, rule: str, *, namespace: str, pod: str
) -> list[Endpoint]:
    """Return them rendered, one for each file."""
    own_pod = Endpoint(f"/api/v1/namespaces/{namespace}/pods/{pod}", dump=_OWN_POD, is_quiet=True)
    by_file: dict[str, Endpoint] = {}
    for endpoint in (*_ALWAYS, own_pod, *_of_rules(benchmark, resolved, rule)):
        file = endpoint.dump or endpoint.path
        is_quiet = endpoint.is_quiet and by_file.get(file, endpoint).is_quiet
        by_file[file] = replace(endpoint, dump=file, is_quiet=is_quiet)
    return list(by_file.values())


def _of_rules(benchmark: Benchmark, resolved: Resolved, only: str) -> Iterator[Endpoint]:
    selected = {only} if only else set(resolved.rules)
    for rule in benchmark.rules.values():
        # A hidden rule exists to fetch what decides whether the others apply.
        for endpoint in rule.endpoints if rule.id in selected or rule.is_hidden else ():
            path, jq, dump = (
                render(text, resolved.values).text.strip()
                for text in (endpoint.path, endpoint.filter, endpoint.dump)
            )
            if path:
                yield Endpoint(path, jq, dump, endpoint.is_quiet or rule.id not in selected)


def request_for(address: str) -> tuple[str, dict[str, str]]:
    """Return the path and the query to send. Of the query, only selectors are kept."""
    path, _, query = address.partition("?")
    path = unquote(path).removesuffix("/")
    if not _API_PATH.fullmatch(path):
        raise InputError("it is not the path of API objects")
    return quote(path), {key: value for key, value in parse_qsl(query) if key in _SELECTORS}


def file_for(dump: str) -> PurePosixPath:
    """Return a relative path that stays in its folder."""
    path = PurePosixPath(dump.lstrip("/"))
    if not path.parts or ".." in path.parts or "\0" in dump:
        raise InputError(f"{dump!r} is not a file name inside the folder of dumps")
    return path
