"""Finds a key that is given twice. In a manifest the last one wins, as it does for kubectl."""

from contextlib import suppress

import yaml

from nodesmith.kube.manifests.encoding import to_utf8
from nodesmith.kube.manifests.errors import FieldPath, ManifestError


def refuse_repeated_keys(data: bytes, source: str) -> None:
    """Only for data that has been read already, since this checks no limit."""
    # Some JSON is not YAML to this parser.
    with suppress(yaml.YAMLError):
        for root in yaml.compose_all(bytes(to_utf8(data, source)), yaml.CBaseLoader):
            _check(root, source, ())


def _check(node: yaml.Node, source: str, path: FieldPath) -> None:
    if not isinstance(node, yaml.MappingNode):
        return
    lines: dict[str, int] = {}
    for key, value in node.value:
        name, line = str(key.value), key.start_mark.line + 1
        if name in lines:
            problem = f"this is given twice: merge it with the one on line {lines[name]}"
            raise ManifestError(source, problem, line, (*path, name))
        lines[name] = line
        _check(value, source, (*path, name))
