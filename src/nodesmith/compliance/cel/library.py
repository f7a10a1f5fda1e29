"""The CEL library: its parser, its type checker and its functions. Only the worker imports it."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings

from nodesmith.compliance.cel.syntax import Node, read_tree
from nodesmith.compliance.cel.values import ExpressionError, Maybe, Uint, no_overload

_DYN, _STRING, _LIST = cel.Type.DYN, cel.Type.STRING, cel.Type.LIST
_OBJECT = cel.Type.Map(_STRING, _DYN)
# The types of our own functions, which `functions` implements.
_DECLARED = {
    "parseJSON": (_OBJECT, [_STRING]),
    "parseYAML": (_OBJECT, [_STRING]),
    "byName": (_OBJECT, [_LIST]),
    "allows": (cel.Type.BOOL, [_LIST, _STRING, _LIST, _LIST]),
}
_OPERATOR = re.compile(r"_?[-+*/%<>=]+_")
_STATUS = re.compile(r"^[A-Z_]+: (ERROR: )?| \[[A-Z_]+\]$| \(in container ''\)")


def environment(types: Mapping[str, cel.Type]) -> cel.Env:
    return cel.NewEnv(
        variables=types,
        extensions=[
            ext_bindings.ExtBindings(),
            ext_lists.ExtLists(),
            ext_optional.ExtOptional(),
            ext_strings.ExtStrings(),
        ],
        functions=[
            cel.FunctionDecl(name, [cel.Overload(name, result, parameters)])
            for name, (result, parameters) in _DECLARED.items()
        ],
    )


def check(expression: str, inputs: Sequence[str], variables: Sequence[str], gives: type) -> Node:
    """Parse and type-check. `gives` is bool or list; a type known only at run time is let by."""
    types = dict.fromkeys(variables, _STRING) | dict.fromkeys(inputs, _DYN)
    try:
        checked = environment(types).compile(expression)
    except RuntimeError as error:
        raise ExpressionError(_plain(str(error))) from None
    found = checked.return_type().name().lower()
    if found.partition("<")[0] not in ("dyn", gives.__name__):
        raise ExpressionError(f"it gives {found}, but must give {gives.__name__}")
    return read_tree(checked.serialize())


def call(function: str, is_method: bool, arguments: Sequence[Any]) -> Any:
    """Apply one of the library's functions or operators."""
    if any(type(argument) is Maybe for argument in arguments):
        raise no_overload(function, *arguments)
    packed = [_packed(argument) for argument in arguments]
    readers = tuple(reader for reader, _ in packed)
    data = {f"a{index}": value for index, (_, value) in enumerate(packed)}
    try:
        return _value(_application(function, is_method, readers).eval(data=data))
    except (ExpressionError, RuntimeError) as error:
        if "matching overload" in str(error):
            raise no_overload(function, *arguments) from None
        raise ExpressionError(_plain(str(error))) from None


@cache
def constant(name: str) -> Any:
    """Return what a name such as `string` stands for."""
    return _value(environment({}).compile(name).eval())


def _packed(value: Any) -> tuple[str, Any]:
    """Some values can enter the library only as text. Also return the function that reads it."""
    match value:
        case Uint():
            return "uint", str(int(value))
        case datetime():
            return "timestamp", value.isoformat()
        case timedelta():
            return "duration", f"{value // timedelta(microseconds=1)}us"
    return "dyn", value


@cache
def _application(function: str, is_method: bool, readers: tuple[str, ...]) -> cel.Expression:
    names = [f"a{index}" for index in range(len(readers))]
    terms = [f"dyn({reader}({name}))" for reader, name in zip(readers, names, strict=True)]
    if _OPERATOR.fullmatch(function):
        source = function.replace("_", "{}").format(*terms)
    elif is_method:
        source = f"{terms[0]}.{function}({', '.join(terms[1:])})"
    else:
        source = f"{function}({', '.join(terms)})"
    return environment(dict.fromkeys(names, _DYN)).compile(source)


def _value(result: cel.Value) -> Any:
    kind = result.type()
    if kind == cel.Type.ERROR:
        raise ExpressionError(result.value())
    value: Any = result.plain_value()
    if kind == cel.Type.UINT:
        return Uint(value)
    return bytes(value) if kind == cel.Type.BYTES else value


def _plain(message: str) -> str:
    """Keep the first complaint, without the library's status codes."""
    return _STATUS.sub("", message.partition("\n")[0]).replace("<input>:", "line ")
