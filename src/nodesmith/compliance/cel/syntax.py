"""The tree of a checked expression, read from the `cel.expr.CheckedExpr` protocol buffer.

The library hands its tree over in no other form, and ships no message classes. The field numbers
are those of `syntax.proto` in the CEL specification.
"""

import struct
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from nodesmith.compliance.cel.values import ExpressionError, Uint


@dataclass(frozen=True, slots=True)
class Constant:
    value: Any


@dataclass(frozen=True, slots=True)
class Name:
    name: str


@dataclass(frozen=True, slots=True)
class Select:
    operand: "Node"
    field: str
    # Whether it is `has(operand.field)`.
    is_test: bool


@dataclass(frozen=True, slots=True)
class Call:
    function: str
    # A method's receiver comes first.
    arguments: tuple["Node", ...]
    is_method: bool


@dataclass(frozen=True, slots=True)
class ListOf:
    elements: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class MapOf:
    entries: tuple[tuple["Node", "Node"], ...]


@dataclass(frozen=True, slots=True)
class Loop:
    """What every macro but `has` expands to."""

    variable: str
    over: "Node"
    accumulator: str
    start: "Node"
    condition: "Node"
    step: "Node"
    result: "Node"


Node = Constant | Name | Select | Call | ListOf | MapOf | Loop

_VARINT, _FIXED64 = 0, 1


class _Message:
    def __init__(self, data: bytes) -> None:
        self.fields: dict[int, list[Any]] = defaultdict(list)
        position = 0
        while position < len(data):
            tag, position = _varint(data, position)
            if tag & 7 == _FIXED64:
                number = 8
            else:
                number, position = _varint(data, position)
            if tag & 7 == _VARINT:
                self.fields[tag >> 3].append(number)
            else:
                self.fields[tag >> 3].append(data[position : position + number])
                position += number

    def __contains__(self, field: int) -> bool:
        return bool(self.fields.get(field))

    def message(self, field: int) -> "_Message":
        return _Message(self.fields[field][0])

    def text(self, field: int) -> str:
        return b"".join(self.fields[field]).decode()

    def node(self, field: int) -> Node:
        return _node(self.message(field))

    def nodes(self, field: int) -> tuple[Node, ...]:
        return tuple(_node(_Message(data)) for data in self.fields[field])


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = data[position]
        value |= (byte & 0x7F) << shift
        position, shift = position + 1, shift + 7
        if byte < 0x80:
            return value, position


def read_tree(serialized: bytes) -> Node:
    """`serialized` is a `google.protobuf.Any` that holds the checked expression."""
    return _Message(serialized).message(2).node(4)


def _node(expression: _Message) -> Node:
    kind = max(expression.fields)
    body = expression.message(kind)
    match kind:
        case 3:
            return Constant(_constant(body))
        case 4:
            return Name(body.text(1))
        case 5:
            return Select(body.node(1), body.text(2), is_test=3 in body)
        case 6:
            return Call(body.text(2), body.nodes(1) + body.nodes(3), is_method=1 in body)
        case 7 if 2 not in body:
            return ListOf(body.nodes(1))
        case 8 if 1 not in body:
            entries = [_Message(data) for data in body.fields[2]]
            if not any(5 in entry for entry in entries):
                return MapOf(tuple((entry.node(3), entry.node(4)) for entry in entries))
        case 9:
            return Loop(body.text(1), body.node(2), body.text(3), *map(body.node, (4, 5, 6, 7)))
    raise ExpressionError("message literals, [?x] and {?k: x} are not supported")


def _constant(constant: _Message) -> object:
    ((kind, (value,)),) = constant.fields.items()
    match kind:
        case 1:
            return None
        case 2:
            return bool(value)
        case 3:
            return value - (value >> 63 << 64)
        case 4:
            return Uint(value)
        case 5:
            return struct.unpack("<d", value)[0]
        case 6:
            return value.decode()
    return value
