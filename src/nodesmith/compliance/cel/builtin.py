"""The content that nodesmith ships for plain Kubernetes."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from importlib.resources import files

from msgspec import structs

from nodesmith.compliance.cel.content import CelContent, read_cel_content

BUILT_IN_FILE = "kubernetes.yaml"
_EXEMPT = "exempt_namespaces"


@cache
def built_in_content() -> CelContent:
    data = files("nodesmith.compliance.cel").joinpath(BUILT_IN_FILE).read_bytes()
    return read_cel_content(data, BUILT_IN_FILE)


def exempting(content: CelContent, namespaces: Iterable[str]) -> CelContent:
    """Return the built-in content with more namespaces that it leaves out by default."""
    variables = tuple(
        structs.replace(each, value=", ".join(dict.fromkeys((each.value, *namespaces))))
        if each.id == _EXEMPT
        else each
        for each in content.variables
    )
    return replace(content, variables=variables)
