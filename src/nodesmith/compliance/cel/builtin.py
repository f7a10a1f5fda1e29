"""The content that nodesmith ships for plain Kubernetes."""

from functools import cache
from importlib.resources import files

from nodesmith.compliance.cel.content import CelContent, read_cel_content

BUILT_IN_FILE = "kubernetes.yaml"


@cache
def built_in_content() -> CelContent:
    data = files("nodesmith.compliance.cel").joinpath(BUILT_IN_FILE).read_bytes()
    return read_cel_content(data, BUILT_IN_FILE)
