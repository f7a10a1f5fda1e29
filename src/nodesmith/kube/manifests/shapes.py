"""Walks a value and the type that it is to become side by side."""

from functools import cache
from typing import Any

from msgspec import NODEFAULT, inspect

from nodesmith.kube.manifests.errors import FieldPath

_ANY = inspect.AnyType()
_OPEN = (inspect.AnyType, inspect.RawType, inspect.NoneType)


@cache
def shape_of(kind: type) -> inspect.Type:
    return inspect.type_info(kind)


def without_nulls(value: Any, shape: inspect.Type) -> Any:
    """Drop null fields, as the API server does. Free-form values keep theirs, as they do there."""
    shape = _narrow(shape, value)
    if isinstance(value, list) and isinstance(shape, inspect.CollectionType):
        return [without_nulls(item, shape.item_type) for item in value]
    if isinstance(value, dict) and isinstance(shape, inspect.DictType):
        return {
            key: without_nulls(item, shape.value_type)
            for key, item in value.items()
            if item is not None or _takes_null(shape.value_type)
        }
    if isinstance(value, dict) and isinstance(shape, inspect.StructType):
        # An unknown field stays even when null, so that a misspelt empty section is reported.
        fields = {field.encode_name: field.type for field in shape.fields}
        return {
            key: without_nulls(item, fields[key]) if key in fields else item
            for key, item in value.items()
            if item is not None or key not in fields
        }
    return value


@cache
def null_can_hide_default(kind: type) -> bool:
    """Whether msgspec would accept some null field, but not read it as an absent one."""
    seen, pending = set(), [shape_of(kind)]
    while pending:
        for shape in _options(pending.pop()):
            if isinstance(shape, inspect.StructType) and shape.cls not in seen:
                seen.add(shape.cls)
                if any(_takes_null(field.type) and not _is_none(field) for field in shape.fields):
                    return True
                pending.extend(field.type for field in shape.fields)
            elif isinstance(shape, inspect.CollectionType | inspect.DictType):
                pending.append(_child(shape, 0))
    return False


def choices_at(kind: type, value: Any, path: FieldPath) -> list[str]:
    """Return the field names, or the fixed values, that are allowed at a path."""
    shape = _narrow(shape_of(kind), value)
    for step in path:
        value = value[step]
        shape = _narrow(_child(shape, step), value)
    if isinstance(shape, inspect.StructType):
        return [field.encode_name for field in shape.fields]
    if isinstance(shape, inspect.LiteralType):
        return [str(choice) for choice in shape.values]
    if isinstance(shape, inspect.EnumType):
        return [str(member.value) for member in shape.cls]
    return []


def _child(shape: inspect.Type, step: str | int) -> inspect.Type:
    if isinstance(shape, inspect.StructType):
        return next((field.type for field in shape.fields if field.encode_name == step), _ANY)
    if isinstance(shape, inspect.DictType):
        return shape.value_type
    return shape.item_type if isinstance(shape, inspect.CollectionType) else _ANY


def _options(shape: inspect.Type) -> list[inspect.Type]:
    if isinstance(shape, inspect.Metadata):
        return _options(shape.type)
    if isinstance(shape, inspect.UnionType):
        return [option for member in shape.types for option in _options(member)]
    return [shape]


def _narrow(shape: inspect.Type, value: Any) -> inspect.Type:
    """Pick the member of a union that will take the value."""
    options = _options(shape)
    if len(options) == 1:
        return options[0]
    return next((option for option in options if _fits(option, value)), _ANY)


def _fits(shape: inspect.Type, value: Any) -> bool:
    if isinstance(value, list):
        return isinstance(shape, inspect.CollectionType)
    if not isinstance(value, dict):
        return isinstance(shape, inspect.LiteralType | inspect.EnumType)
    if isinstance(shape, inspect.StructType):
        return shape.tag is None or value.get(shape.tag_field, shape.tag) == shape.tag
    return isinstance(shape, inspect.DictType)


def _takes_null(shape: inspect.Type) -> bool:
    return any(isinstance(option, _OPEN) for option in _options(shape))


def _is_none(field: inspect.Field) -> bool:
    return field.default is None and field.default_factory is NODEFAULT
