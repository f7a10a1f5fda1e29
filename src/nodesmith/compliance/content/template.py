"""Renders content's Go templates. They see only the values, and work within a budget."""

import re
from collections import ChainMap
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

from nodesmith.compliance.content.template_syntax import (
    MAX_LENGTH,
    Block,
    Constant,
    Encoded,
    Name,
    Node,
    Parser,
    Pipeline,
    TemplateError,
)

__all__ = ["Rendered", "TemplateError", "placeholder", "render", "render_prose"]

MAX_STEPS = 100_000
_CHARACTERS_A_STEP = 64
_VALUE_PREFIX = re.compile(r"^xccdf_[^_]+_value_")
_PLACEHOLDER = re.compile(r"\{\{ ?\.(\w+) ?\}\}")
# What Go's `url.PathEscape` leaves alone, beyond what Python does.
_PATH_SAFE = "$&+=:@"

_FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    "eq": lambda first, second, *others: first in (second, *others),
    "ne": lambda first, second: first != second,
    "not": lambda value: not value,
    "and": lambda *values: next((value for value in values if not value), values[-1]),
    "or": lambda *values: next((value for value in values if value), values[-1]),
    "len": len,
    "index": list.__getitem__,
    "urlquery": lambda text: quote_plus(text, errors="surrogateescape"),
    "toArrayByComma": lambda text: str.split(text, ","),
}


@dataclass(frozen=True, slots=True)
class Rendered:
    text: str
    # The values that it names, spelt as in Variables' names: those that were given, and the rest.
    used: tuple[str, ...] = ()
    unset: tuple[str, ...] = ()


@lru_cache(maxsize=4096)
def _template_name(value_id: str) -> str:
    return re.sub(r"\W", "_", _VALUE_PREFIX.sub("", value_id), flags=re.ASCII)


def placeholder(value_id: str) -> str:
    """Return the template that stands for a value."""
    return f"{{{{.{_template_name(value_id)}}}}}"


def render(text: str, values: Mapping[str, str]) -> Rendered:
    """`values` are by XCCDF id, or by the name that templates use. An unset one is empty."""
    if "{{" not in text:
        return Rendered(text)
    named, parser = _by_name(values), Parser()
    nodes = parser.parse(text)
    return Rendered(
        _Run(named).text(nodes, ChainMap()),
        used=tuple(_dashed(name) for name in parser.names if name in named),
        unset=tuple(_dashed(name) for name in parser.names if name not in named),
    )


def render_prose(text: str, values: Mapping[str, str]) -> Rendered:
    """Render a text for people, which never fails.

    Prose quotes other programs' templates, such as `kubectl -o go-template`, and those stay.
    """
    with suppress(TemplateError):
        if not (rendered := render(text, values)).unset:
            return rendered
    named = _by_name(values)
    known = [name for name in _PLACEHOLDER.findall(text) if name in named]
    if sum(len(named[name]) for name in known) > MAX_LENGTH:
        return Rendered(text)
    filled = _PLACEHOLDER.sub(lambda found: named.get(found[1], found[0]), text)
    return Rendered(filled, used=tuple(map(_dashed, dict.fromkeys(known))))


def _by_name(values: Mapping[str, str]) -> dict[str, str]:
    return {_template_name(key): value for key, value in values.items()}


def _dashed(name: str) -> str:
    return name.replace("_", "-").lower()


def _shown(value: object) -> str:
    if isinstance(value, list):
        return f"[{' '.join(value)}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


class _Run:
    """A scope holds the variables, and under `.` the item of the enclosing `range` or `with`."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values
        self._steps = 0

    def text(self, nodes: list[Node], scope: ChainMap[str, Any]) -> str:
        self._spend()
        return self._joined([self._node(node, scope) for node in nodes])

    def _joined(self, parts: list[str]) -> str:
        if sum(map(len, parts)) > MAX_LENGTH:
            raise TemplateError(f"a template gives more than the limit of {MAX_LENGTH} characters")
        return "".join(parts)

    def _spend(self, value: object = None) -> None:
        self._steps += 1
        if isinstance(value, list):
            self._steps += len(value) + sum(map(len, value)) // _CHARACTERS_A_STEP
        elif isinstance(value, str):
            self._steps += len(value) // _CHARACTERS_A_STEP
        if self._steps > MAX_STEPS:
            raise TemplateError(f"a template takes more than the limit of {MAX_STEPS} steps")

    def _node(self, node: Node, scope: ChainMap[str, Any]) -> str:
        match node:
            case str():
                self._spend(node)
                return node
            case Encoded(body):
                return quote(self.text(body, ChainMap()), _PATH_SAFE, errors="surrogateescape")
            case Block():
                return self._block(node, scope.new_child())
            case Pipeline():
                value = self._pipeline(node, scope)
                self._assign(node, scope, value)
                return "" if node.variables else _shown(value)

    def _block(self, block: Block, scope: ChainMap[str, Any]) -> str:
        value = self._pipeline(block.pipeline, scope)
        if block.keyword == "range" and not isinstance(value, list):
            raise TemplateError("a template's range needs a list, as from toArrayByComma")
        if not value:
            return self.text(block.otherwise, scope)
        if block.keyword != "range":
            self._assign(block.pipeline, scope, value)
            return self.text(block.body, scope.new_child(self._dot(block, value)))
        parts = []
        for position, item in enumerate(value):
            self._assign(block.pipeline, scope, item, position)
            parts.append(self.text(block.body, scope.new_child(self._dot(block, item))))
        return self._joined(parts)

    def _dot(self, block: Block, value: object) -> dict[str, object]:
        return {} if block.keyword == "if" else {".": value}

    def _assign(self, pipeline: Pipeline, scope: ChainMap[str, Any], *values: object) -> None:
        for variable, value in zip(reversed(pipeline.variables), values, strict=False):
            homes = (home for home in scope.maps if pipeline.declares or variable in home)
            if (home := next(homes, None)) is None:
                raise TemplateError(f"a template's {variable} is not defined")
            home[variable] = value

    def _pipeline(self, pipeline: Pipeline, scope: ChainMap[str, Any]) -> Any:
        piped: list[Any] = []
        for first, *rest in pipeline.commands:
            if isinstance(first, Name) and first.text in _FUNCTIONS:
                arguments = [self._operand(operand, scope) for operand in rest] + piped
                try:
                    piped = [_FUNCTIONS[first.text](*arguments)]
                except (TypeError, IndexError):
                    raise TemplateError(f"a template's {first.text} has wrong arguments") from None
            else:
                value = self._operand(first, scope)
                if rest or piped:
                    raise TemplateError("a template gives arguments to what is not a function")
                piped = [value]
            self._spend(piped[0])
        return piped[0]

    def _operand(self, operand: Constant | Name | Pipeline, scope: ChainMap[str, Any]) -> Any:
        match operand:
            case Pipeline():
                return self._pipeline(operand, scope)
            case Constant(value):
                pass
            case Name(text) if text in scope:
                value = scope[text]
            case Name(text) if name := text.partition(".")[2]:
                value = self._values.get(name, "")
            case Name(text):
                raise TemplateError(f"a template's {text} is not defined")
        self._spend(value)
        return value
