"""Writes YAML that kubectl reads back to the same values."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import yaml

from nodesmith.kube.manifests.scalars import TAG_PREFIX, resolve_plain

# Parsers take these for line breaks, or drop them, unless they are escaped.
_NEEDS_ESCAPES = re.compile("[\r\x85\u2028\u2029\ufeff]")
_STRING = TAG_PREFIX + "str"
_NEVER_FOLD = 2**31 - 1


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # PyYAML adds the quotes that YAML 1.1 needs, but kubectl also takes `y` and `1e3` for
        # something other than text.
        if _NEEDS_ESCAPES.search(text) or not isinstance(resolve_plain(text), str):
            return self.represent_scalar(_STRING, text, '"')
        return self.represent_scalar(_STRING, text, "|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def dump_manifests(bodies: Iterable[Mapping[str, Any]]) -> str:
    """Return one YAML document for each body, with its keys in their given order."""
    return yaml.dump_all(
        (msgspec.json.decode(msgspec.json.encode(dict(body))) for body in bodies),
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        width=_NEVER_FOLD,
    )
