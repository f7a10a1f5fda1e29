"""Evaluates a checked expression, as nested closures over the inputs' own dicts and lists.

The library's evaluator gives up after 10,000 turns of all loops together, and has no setting for
that: a rule on containers would fail from about 3,000 pods. So loops, names and logic are done
here, and the tests hold them to the library's results.
"""

from collections.abc import Callable, Sequence
from typing import Any

from nodesmith.compliance.cel import library
from nodesmith.compliance.cel.functions import FUNCTIONS, find, index
from nodesmith.compliance.cel.syntax import Call, Constant, ListOf, Loop, MapOf, Name, Node, Select
from nodesmith.compliance.cel.values import ExpressionError, Maybe, Uint, no_overload

# The values of names. A loop's accumulator may hold an error, which counts only if it is read.
Scope = dict[str, Any]
Program = Callable[[Scope], Any]

# The accumulator of `map` and `filter`. No expression can name it, so it may grow in place.
_RESULT = Name("@result")


def program_of(node: Node) -> Program:
    match node:
        case Constant(value):
            return lambda scope: value
        case Name(name):
            return _name(name)
        case Select(operand, field, is_test):
            return (_has if is_test else _select)(program_of(operand), field)
        case ListOf(elements):
            programs = [program_of(element) for element in elements]
            return lambda scope: [program(scope) for program in programs]
        case MapOf(entries):
            return _map([(program_of(key), program_of(value)) for key, value in entries])
        case Loop():
            return _loop(node)
        case Call():
            return _call(node)


def _attempt(program: Program, scope: Scope) -> Any:
    try:
        return program(scope)
    except ExpressionError as error:
        return error


def _name(name: str) -> Program:
    def run(scope: Scope) -> Any:
        try:
            value = scope[name]
        except KeyError:
            return library.constant(name)
        if isinstance(value, ExpressionError):
            raise value.with_traceback(None)
        return value

    return run


def _select(operand: Program, field: str) -> Program:
    def run(scope: Scope) -> Any:
        value = operand(scope)
        return value[field] if type(value) is dict and field in value else index(value, field)

    return run


def _has(operand: Program, field: str) -> Program:
    def run(scope: Scope) -> bool:
        value = operand(scope)
        return field in value if type(value) is dict else find(value, field).is_present

    return run


def _map(entries: Sequence[tuple[Program, Program]]) -> Program:
    def run(scope: Scope) -> dict[Any, Any]:
        built = {}
        for key_of, value_of in entries:
            key = key_of(scope)
            if type(key) not in (str, int, Uint, bool) or key in built:
                raise ExpressionError("a map's keys must be distinct strings, integers or booleans")
            built[key] = value_of(scope)
        return built

    return run


def _loop(loop: Loop) -> Program:
    over, start, condition, step, result = map(
        program_of, (loop.over, loop.start, loop.condition, loop.step, loop.result)
    )
    variable, accumulator = loop.variable, loop.accumulator

    def run(outer: Scope) -> Any:
        elements = over(outer)
        if type(elements) not in (list, dict):
            raise no_overload("a loop", elements)
        scope = outer | {accumulator: _attempt(start, outer)}
        for element in elements:
            scope[variable] = element
            if not condition(scope):
                break
            scope[accumulator] = _attempt(step, scope)
        return result(scope)

    return run


def _call(call: Call) -> Program:
    programs = [program_of(argument) for argument in call.arguments]
    match call.function, programs:
        case "_&&_" | "_||_", [left, right]:
            return _logic(call.function, left, right)
        case "!_", [operand]:
            return lambda scope: not _truth("!", operand(scope))
        case "_?_:_", [test, yes, no]:
            return lambda scope: yes(scope) if _truth("?:", test(scope)) else no(scope)
        case "@not_strictly_false", [operand]:
            return lambda scope: _attempt(operand, scope) is not False
        case "or" | "orValue", [optional, fallback]:
            return _or_else(call.function, optional, fallback)
        case "_+_", [collected, more] if call.arguments[0] == _RESULT:
            if isinstance(call.arguments[1], ListOf):
                return lambda scope: collected(scope).__iadd__(more(scope))
    return _apply(call, programs)


def _truth(function: str, value: Any) -> bool:
    if type(value) is not bool:
        raise no_overload(function, value)
    return value


def _logic(function: str, left: Program, right: Program) -> Program:
    """Either side may decide, even if the other is an error."""
    decisive = function == "_||_"

    def run(scope: Scope) -> Any:
        if (first := _attempt(left, scope)) is decisive:
            return decisive
        if (second := _attempt(right, scope)) is decisive:
            return decisive
        if type(first) is type(second) is bool:
            return not decisive
        for value in (first, second):
            if isinstance(value, ExpressionError):
                raise value
        raise no_overload(function, first, second)

    return run


def _or_else(function: str, optional: Program, fallback: Program) -> Program:
    unwraps = function == "orValue"

    def run(scope: Scope) -> Any:
        found = optional(scope)
        if type(found) is not Maybe:
            raise no_overload(function, found)
        if not found.is_present:
            return fallback(scope)
        return found.value if unwraps else found

    return run


def _apply(call: Call, programs: Sequence[Program]) -> Program:
    own = FUNCTIONS.get(call.function)

    def run(scope: Scope) -> Any:
        arguments = [program(scope) for program in programs]
        try:
            value = own(*arguments) if own else NotImplemented
        except (TypeError, AttributeError):
            raise no_overload(call.function, *arguments) from None
        if value is NotImplemented:
            return library.call(call.function, call.is_method, arguments)
        return value

    return run
