"""Builds plain values from libyaml's events.

PyYAML's own composer recurses in C, so deep nesting would crash the interpreter, and its
constructor disagrees with kubectl on scalars and merges. This one keeps its own stack, and checks
the limits as it goes.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import yaml

from nodesmith.kube.manifests import limits
from nodesmith.kube.manifests.errors import FieldPath, ManifestError
from nodesmith.kube.manifests.scalars import (
    TAG_PREFIX,
    ScalarError,
    json_key,
    json_number,
    resolve_plain,
    resolve_tagged,
)

# For each mapping and list, by its id: the line of each of its keys or items.
Lines = dict[int, dict[str | int, int]]

_MERGE_TAGS = ("!", TAG_PREFIX + "merge")


class _Key(Enum):
    AWAITED = auto()
    MERGE = auto()


class _Anchored(NamedTuple):
    value: Any
    size: int
    height: int


@dataclass(slots=True)
class _Open:
    """A mapping or list whose end has not come yet."""

    value: Any
    start: Any
    size_before: int
    height: int = 1
    key: str | _Key = _Key.AWAITED


class TreeBuilder:
    """Builds one document. `alias_bytes` is what earlier documents of the file have used."""

    def __init__(
        self, source: str, first_line: int, *, alias_bytes: int = 0, lines: Lines | None = None
    ) -> None:
        self.alias_bytes = alias_bytes
        self.root_line = first_line
        self._source = source
        self._first_line = first_line
        self._lines = lines
        self._root: Any = None
        self._stack: list[_Open] = []
        self._anchors: dict[str, _Anchored | _Open] = {}
        self._size = 0

    def build(self, text: bytes) -> Any:
        handlers = {
            yaml.ScalarEvent: self._scalar,
            yaml.AliasEvent: self._alias,
            yaml.MappingStartEvent: self._open,
            yaml.SequenceStartEvent: self._open,
            yaml.MappingEndEvent: self._close,
            yaml.SequenceEndEvent: self._close,
        }
        event: Any = None
        try:
            for event in iter(yaml.CBaseLoader(text).get_event, None):
                if handler := handlers.get(type(event)):
                    handler(event)
        except ScalarError as error:
            raise self._error(str(error), event) from None
        except UnicodeDecodeError:
            raise self._error("a tag's % escapes are not valid UTF-8", event) from None
        return self._root

    def _scalar(self, event: Any) -> None:
        text, is_plain = event.value, event.tag is None and not event.style
        if is_plain:
            value = resolve_plain(text)
        else:
            value = text if event.tag is None else resolve_tagged(text, event.tag)
        size = len(text) + limits.VALUE_OVERHEAD
        self._size += size
        if event.anchor is not None:
            self._anchors[event.anchor] = _Anchored(value, size, 0)
        if text == "<<" and (is_plain or event.tag in _MERGE_TAGS) and self._awaits_key():
            self._stack[-1].key = _Key.MERGE
        else:
            self._add(value, event, 0)

    def _alias(self, event: Any) -> None:
        target = self._anchors.get(event.anchor)
        if target is None:
            raise self._error("this alias has no anchor: if it is text, quote it", event)
        if isinstance(target, _Open):
            raise self._error("this alias is inside its own anchor", event)
        self._size += target.size
        self.alias_bytes += target.size
        if self.alias_bytes > limits.MAX_ALIAS_BYTES:
            raise self._error(limits.TOO_MANY_ALIASES, event)
        if len(self._stack) + target.height > limits.MAX_DEPTH:
            raise self._error(limits.TOO_DEEP, event)
        self._add(target.value, event, target.height)

    def _open(self, event: Any) -> None:
        if len(self._stack) == limits.MAX_DEPTH:
            raise ManifestError(self._source, limits.TOO_DEEP, self._line(event))
        opened = _Open({} if type(event) is yaml.MappingStartEvent else [], event, self._size)
        self._size += limits.VALUE_OVERHEAD
        self._stack.append(opened)
        if event.anchor is not None:
            self._anchors[event.anchor] = opened
        if self._lines is not None:
            self._lines[id(opened.value)] = {}

    def _close(self, _event: Any) -> None:
        closed = self._stack.pop()
        anchor = closed.start.anchor
        # A later anchor of the same name wins, even one inside this value.
        if anchor is not None and self._anchors[anchor] is closed:
            size = self._size - closed.size_before
            self._anchors[anchor] = _Anchored(closed.value, size, closed.height)
        self._add(closed.value, closed.start, closed.height)

    def _add(self, value: Any, event: Any, height: int) -> None:
        if not self._stack:
            self._root, self.root_line = value, self._line(event)
            return
        parent = self._stack[-1]
        if height >= parent.height:
            parent.height = height + 1
        if type(parent.value) is list:
            self._note_line(parent, len(parent.value), event)
            parent.value.append(_json_value(value))
        elif parent.key is _Key.AWAITED:
            parent.key = value if type(value) is str else json_key(value)
            self._note_line(parent, parent.key, event)
        elif parent.key is _Key.MERGE:
            self._merge(parent.value, value, event)
            parent.key = _Key.AWAITED
        else:
            parent.value[parent.key] = _json_value(value)
            parent.key = _Key.AWAITED

    def _merge(self, target: dict[str, Any], value: Any, event: Any) -> None:
        """Apply `<<`. Unlike in the YAML specification, it overwrites the keys above it."""
        for mapping in reversed(value) if isinstance(value, list) else [value]:
            if not isinstance(mapping, dict):
                raise self._error("<< takes a mapping or a list of mappings", event)
            target.update(mapping)
            if self._lines is not None:
                self._lines[id(target)].update(self._lines[id(mapping)])

    def _awaits_key(self) -> bool:
        parent = self._stack[-1] if self._stack else None
        return parent is not None and type(parent.value) is dict and parent.key is _Key.AWAITED

    def _note_line(self, parent: _Open, step: str | int, event: Any) -> None:
        if self._lines is not None:
            self._lines[id(parent.value)][step] = self._line(event)

    def _line(self, event: Any) -> int:
        return self._first_line + int(event.start_mark.line)

    def _error(self, problem: str, event: Any) -> ManifestError:
        steps = (len(each.value) if type(each.value) is list else each.key for each in self._stack)
        path: FieldPath = tuple(step for step in steps if not isinstance(step, _Key))
        return ManifestError(self._source, problem, self._line(event), path)


def _json_value(value: Any) -> Any:
    return json_number(value) if type(value) in (int, float) else value
