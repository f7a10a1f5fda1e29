"""The names of what a scan makes. They are the Compliance Operator's wherever those are valid."""

import hashlib
import re

from nodesmith.kube.names import DNS_SUBDOMAIN, SERVICE_NAME

TAILORING_KEY = "tailoring.xml"
# Of what we add to a tailoring's `<metadata>`, which `oscap` ignores.
TAILORING_NAMESPACE = "https://nodesmith.dev/tailoring/v1"
KUBELET_CONFIG_KEY = "openscap-kubeletconfig"
# Stands for a node in the names of a platform scan.
PLATFORM_TARGET = "api-checks"
TAILORED_PREFIX = "xccdf_compliance.openshift.io_profile_"

MAX_LABEL = 63
MAX_NAME = 253

_CONTENT_PREFIX = re.compile(r"^xccdf_org\.ssgproject\.content_(rule|profile|value)_")


def short(content_id: str) -> str:
    """Return the part of an XCCDF id that goes into names."""
    return _CONTENT_PREFIX.sub("", content_id).replace("_", "-").lower()


def is_well_formed(name: str) -> bool:
    """Whether it may name an object, its length aside."""
    return bool(DNS_SUBDOMAIN.fullmatch(name))


def _hashed(prefix: str, name: str) -> str:
    return prefix + hashlib.sha1(name.encode(), usedforsecurity=False).hexdigest()


def fitted(name: str, limit: int = MAX_NAME) -> str:
    """Return `name`, or if it is too long its start and a hash of all of it."""
    if len(name) <= limit:
        return name
    return _hashed(name[: limit - 41].rstrip(".-") + "-", name)


def scanner_pod(scan: str, target: str) -> str:
    """Also the name of its result ConfigMap and its raw report. `target` is a node's name."""
    name = f"{scan}-{target}-pod"
    return name if len(name) <= MAX_LABEL else _hashed("openscap-pod-", name)


def aggregator_pod(scan: str) -> str:
    name = f"aggregator-pod-{scan}"
    return name if len(name) <= MAX_LABEL else _hashed("aggregator-pod-", name)


def result_server(scan: str) -> str:
    """The name of its Deployment and Service, and the host in its certificate."""
    name = f"{scan}-rs"
    return name if SERVICE_NAME.fullmatch(name) else _hashed("rs-", name)


def kubelet_config(scan: str, node: str) -> str:
    return fitted(f"{scan}-{node}-runtime-kubeletconfig")


def tailoring_copy(scan: str) -> str:
    return f"tp-{scan}"


def root_ca(scan: str) -> str:
    return f"root-ca-{scan}"


def server_certificate(scan: str) -> str:
    return f"result-server-cert-{scan}"


def client_certificate(scan: str) -> str:
    return f"result-client-cert-{scan}"
