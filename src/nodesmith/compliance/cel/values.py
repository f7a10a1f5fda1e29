"""CEL's values. They are plain JSON wherever they can be, so an input is never converted."""

from dataclasses import dataclass
from typing import Any

from nodesmith.errors import InputError


class ExpressionError(InputError):
    """An expression does not compile, or has no value."""


class MissingKeyError(ExpressionError):
    def __init__(self, key: object) -> None:
        super().__init__(f"no such key: {key}")


class Uint(int):
    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Maybe:
    """What CEL calls an optional."""

    is_present: bool
    value: Any = None


NOTHING = Maybe(False)

_NAMES: dict[type, str] = {
    dict: "map",
    str: "string",
    float: "double",
    type(None): "null",
    Maybe: "optional",
}


def type_name(value: object) -> str:
    return _NAMES.get(type(value)) or type(value).__name__.lower()


def no_overload(function: str, *arguments: object) -> ExpressionError:
    shown = function.strip("_@")
    return ExpressionError(f"'{shown}' does not apply to ({', '.join(map(type_name, arguments))})")


def equal(left: Any, right: Any) -> bool:
    """Python's equality, except that true is not 1."""
    if left != right:
        return False
    if type(left) is list:
        return all(map(equal, left, right))
    if type(left) is dict:
        return all(equal(value, right[key]) for key, value in left.items())
    if type(left) is Maybe:
        return equal(left.value, right.value)
    return (type(left) is bool) == (type(right) is bool)
