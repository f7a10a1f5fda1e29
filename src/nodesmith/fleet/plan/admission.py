"""What the API server makes of a manifest: it refuses it, or prunes it and fills in defaults."""

from difflib import get_close_matches
from typing import Any

from nodesmith.errors import InputError
from nodesmith.fleet.plan.kinds import ANYTHING, Kind
from nodesmith.kube.manifests import Manifest
from nodesmith.kube.manifests.errors import FieldPath
from nodesmith.kube.meta import Json
from nodesmith.kube.names import MAX_NAME, is_object_name
from nodesmith.kube.selectors import check_label_key, check_label_value

_MAX_ANNOTATIONS = 256 * 1024
_USERS_METADATA = ("name", "namespace", "labels", "annotations", "ownerReferences", "finalizers")
_SERVERS_METADATA = (
    *("generateName", "uid", "resourceVersion", "generation", "selfLink", "managedFields"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
)
_METADATA = {"properties": dict.fromkeys((*_USERS_METADATA, *_SERVERS_METADATA), ANYTHING)}

# An unknown field, and the known ones beside it.
Dropped = list[tuple[FieldPath, list[str]]]


def admit(manifest: Manifest, kind: Kind) -> tuple[Json, list[str]]:
    """Return what it asks for, nulls included, and warnings. Raises ManifestError if refused."""
    manifest.decode(kind.struct)
    _check_metadata(manifest)
    dropped: Dropped = []
    schema = kind.schema | {"properties": kind.schema["properties"] | {"metadata": _METADATA}}
    given = {name: part for name, part in manifest.body.items() if name != "status"}
    body: Json = _pruned(given, schema, (), dropped)
    body["metadata"] = {k: v for k, v in body["metadata"].items() if k in _USERS_METADATA}
    return body, [str(manifest.error(_unknown(path, known), *path)) for path, known in dropped]


def with_defaults(value: Any, schema: Json) -> Any:
    if isinstance(value, list):
        return [with_defaults(item, schema.get("items", {})) for item in value]
    if not isinstance(value, dict):
        return value
    fields, others = schema.get("properties", {}), schema.get("additionalProperties", {})
    defaults = {name: each["default"] for name, each in fields.items() if "default" in each}
    return {
        name: with_defaults(part, fields.get(name, others))
        for name, part in (defaults | value).items()
    }


def _pruned(value: Any, schema: Json, path: FieldPath, dropped: Dropped) -> Any:
    if isinstance(value, list) and "items" in schema:
        return [_pruned(item, schema["items"], (*path, n), dropped) for n, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    fields, kept = schema.get("properties", {}), {}
    for name, part in value.items():
        if inner := fields.get(name) or schema.get("additionalProperties"):
            kept[name] = _pruned(part, inner, (*path, name), dropped)
        elif schema.get("x-kubernetes-preserve-unknown-fields"):
            kept[name] = part
        else:
            dropped.append(((*path, name), list(fields)))
    return kept


def _unknown(path: FieldPath, known: list[str]) -> str:
    by_lower_case = {field.lower(): field for field in known}
    nearest = get_close_matches(str(path[-1]).lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[nearest[0]]}?" if nearest else ""
    return f"unknown field: kubectl refuses it, and without validation it is dropped.{hint}"


def _check_metadata(manifest: Manifest) -> None:
    if not manifest.name:
        raise manifest.error("this field is required", "metadata", "name")
    if not is_object_name(manifest.name):
        rule = "lower-case letters, digits, '-' and '.', with a letter or digit at each end"
        raise manifest.error(f"expected up to {MAX_NAME} {rule}", "metadata", "name")
    metadata = manifest.body["metadata"]
    for field in ("labels", "annotations"):
        for key, value in (metadata.get(field) or {}).items():
            try:
                check_label_key(key if field == "labels" else key.lower())
                if field == "labels":
                    check_label_value(value or "")
            except InputError as error:
                raise manifest.error(str(error), "metadata", field, key) from None
    annotations = (metadata.get("annotations") or {}).items()
    if sum(len(f"{key}{value or ''}".encode()) for key, value in annotations) > _MAX_ANNOTATIONS:
        raise manifest.error("larger than the limit of 256 KiB", "metadata", "annotations")
