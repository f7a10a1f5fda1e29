"""Reads a providerSpec as Go would, since classes are written for a Go program.

There a key's case does not matter, null and "" leave a field unset, and unknown keys are skipped.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from nodesmith.machines.driver import Code, DriverError
from nodesmith.machines.drivers.aws.spec import AnnotatedPlacement, ProviderSpec, Site

PLACEMENT_ANNOTATION = "machine.sapcloud.io/awsPlacement"

_T = TypeVar("_T")
_ROOT = "providerSpec"
_shape_of: Callable[[Any], inspect.Type] = cache(inspect.type_info)


def read_site(raw: Mapping[str, Any]) -> Site:
    return _read(Site, raw, _ROOT)


def read_spec(raw: Mapping[str, Any]) -> ProviderSpec:
    return _read(ProviderSpec, raw, _ROOT)


def unknown_fields(raw: Mapping[str, Any]) -> list[str]:
    unknown: list[str] = []
    _tidy(raw, _shape_of(ProviderSpec), _ROOT, unknown)
    return unknown


def read_placement(node_annotations: Mapping[str, str]) -> AnnotatedPlacement:
    where = f"nodeTemplate annotation {PLACEMENT_ANNOTATION}"
    try:
        raw = msgspec.json.decode(node_annotations.get(PLACEMENT_ANNOTATION) or "{}")
    except (msgspec.DecodeError, RecursionError) as error:
        raise DriverError(Code.INVALID_ARGUMENT, f"{where}: {error}") from None
    return _read(AnnotatedPlacement, {} if raw is None else raw, where)


def _read(kind: type[_T], raw: object, where: str) -> _T:
    try:
        return msgspec.convert(_tidy(raw, _shape_of(kind), where, []), kind)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        message = f"{where}{path.removesuffix('`')}: {problem}"
        raise DriverError(Code.INVALID_ARGUMENT, message) from None


def _tidy(value: object, shape: inspect.Type, path: str, unknown: list[str]) -> object:
    match shape, value:
        case inspect.UnionType(types=(first, *_)), _:
            return _tidy(value, first, path, unknown)
        case inspect.VarTupleType(item_type=item_shape), list(items):
            return [
                _tidy(item, item_shape, f"{path}[{position}]", unknown)
                for position, item in enumerate(items)
            ]
        case inspect.StructType(fields=fields), Mapping() as given:
            known = {field.encode_name.lower(): field for field in fields}
            tidy = {}
            for key, item in given.items():
                if (field := known.get(key.lower())) is None:
                    unknown.append(f"{path}.{key}")
                elif item is not None and (item != "" or field.name == "spot_price"):
                    tidy[field.encode_name] = _tidy(item, field.type, f"{path}.{key}", unknown)
            return tidy
    return value
