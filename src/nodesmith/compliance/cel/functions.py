"""The functions that are not left to the library.

They are our own, those that would copy a whole input into it, and those so common that the trip
would be most of a rule's time. One that returns NotImplemented leaves that call to the library.
"""

from collections.abc import Callable
from typing import Any

import msgspec

from nodesmith.compliance.cel import library
from nodesmith.compliance.cel.values import (
    NOTHING,
    ExpressionError,
    Maybe,
    MissingKeyError,
    Uint,
    equal,
    no_overload,
)
from nodesmith.errors import InputError
from nodesmith.kube.manifests import parse_document
from nodesmith.kube.meta import Json, Key

_KEYS = (str, int, Uint, bool, float)


def find(container: Any, key: Any) -> Maybe:
    """`container[?key]`, and `container.?key`."""
    if type(container) is Maybe:
        return find(container.value, key) if container.is_present else NOTHING
    if type(container) is dict and type(key) in _KEYS:
        is_present = key in container and (type(key) is str or _within(key, list(container)))
        return Maybe(True, container[key]) if is_present else NOTHING
    if type(container) is list and type(key) in (int, Uint, float) and key % 1 == 0:
        return Maybe(True, container[int(key)]) if 0 <= key < len(container) else NOTHING
    if type(container) in (dict, list):
        raise no_overload("[]", container, key)
    # As in cel-go, null and other single values merely have no fields.
    return NOTHING


def index(container: Any, key: Any) -> Any:
    """`container[key]`, and `container.key`."""
    found = find(container, key)
    if type(container) is Maybe:
        return found
    if found.is_present:
        return found.value
    if type(container) is list:
        raise ExpressionError(f"index {key} is outside a list of {len(container)}")
    raise MissingKeyError(key)


def _within(value: Any, container: Any) -> bool:
    if type(container) is dict:
        return find(container, value).is_present
    if type(container) is not list:
        raise no_overload("in", value, container)
    if type(value) is str:
        return value in container
    return any(equal(value, element) for element in container)


def _add(left: Any, right: Any) -> Any:
    return left + right if type(left) is type(right) in (str, list) else NotImplemented


def _on_text(function: Callable[[str, str], bool]) -> Callable[[Any, Any], Any]:
    return lambda text, part: (
        function(text, part) if type(text) is type(part) is str else NotImplemented
    )


def _flatten(lists: Any, *depth: Any) -> Any:
    if depth or type(lists) is not list:
        return NotImplemented
    return [each for part in lists for each in (part if type(part) is list else [part])]


def _sort_by(values: list[Any], keys: list[Any]) -> list[Any]:
    library.call("sort", True, [keys])  # Refuses keys that CEL cannot order.
    return [values[position] for position in sorted(range(len(keys)), key=keys.__getitem__)]


def _unwrap(optional: Any) -> Any:
    if type(optional) is not Maybe:
        return NotImplemented
    if not optional.is_present:
        raise ExpressionError("value() of an empty optional")
    return optional.value


def _parse_json(text: Any) -> Json:
    try:
        return msgspec.json.decode(text, type=Json)
    except (msgspec.DecodeError, TypeError) as error:
        raise ExpressionError(f"parseJSON: {error}") from None


def _parse_yaml(text: Any) -> Json:
    if type(text) is not str:
        raise no_overload("parseYAML", text)
    try:
        document = parse_document(text.encode(), "parseYAML")
        return document.body if document else {}
    except InputError as error:
        raise ExpressionError(str(error)) from None


def _by_name(objects: list[Json]) -> Json:
    return {
        str(Key(index(metadata, "name"), metadata.get("namespace", ""))): each
        for each in objects
        for metadata in [index(each, "metadata")]
    }


def _allows(rules: list[Json], group: str, resources: list[str], verbs: list[str]) -> bool:
    """Whether RBAC rules give one of the verbs on one of the resources, whatever its name."""
    any_parent = [f"*/{name.partition('/')[2]}" for name in resources if "/" in name]
    wanted = {
        "apiGroups": {"*", group},
        "resources": {"*", *resources, *any_parent},
        "verbs": {"*", *verbs},
    }
    return any(
        not rule.get("resourceNames")
        and all(names.intersection(rule.get(field) or ()) for field, names in wanted.items())
        for rule in rules
    )


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "_==_": equal,
    "_!=_": lambda left, right: not equal(left, right),
    "_+_": _add,
    "_[_]": index,
    "_[?_]": find,
    "_?._": find,
    "@in": _within,
    "@sortByAssociatedKeys": _sort_by,
    "dyn": lambda value: value,
    "size": lambda value: len(value) if type(value) in (str, list, dict) else NotImplemented,
    "contains": _on_text(str.__contains__),
    "startsWith": _on_text(str.startswith),
    "endsWith": _on_text(str.endswith),
    "flatten": _flatten,
    "first": lambda values: find(values, 0),
    "last": lambda values: find(values, len(values) - 1),
    "optional.of": lambda value: Maybe(True, value),
    "optional.ofNonZeroValue": lambda value: Maybe(True, value) if value else NOTHING,
    "optional.none": lambda: NOTHING,
    "hasValue": lambda value: value.is_present if type(value) is Maybe else NotImplemented,
    "value": _unwrap,
    "parseJSON": _parse_json,
    "parseYAML": _parse_yaml,
    "byName": _by_name,
    "allows": _allows,
}
