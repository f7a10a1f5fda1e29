"""Patches: how nodesmith changes the fields that it owns and leaves the rest alone."""

from enum import StrEnum

from nodesmith.kube.meta import Json


class PatchType(StrEnum):
    MERGE = "application/merge-patch+json"
    STRATEGIC = "application/strategic-merge-patch+json"
    JSON = "application/json-patch+json"
    APPLY = "application/apply-patch+yaml"


def merge_patch(old: Json, new: Json) -> Json:
    """Return the smallest JSON merge patch (RFC 7386) from `old` to `new`; empty if equal."""
    patch: Json = {name: None for name in old if name not in new}
    for name, value in new.items():
        before = old.get(name)
        if isinstance(value, dict) and isinstance(before, dict):
            if nested := merge_patch(before, value):
                patch[name] = nested
        elif value != before:
            patch[name] = value
    return patch


def without_nulls(patch: Json) -> Json:
    """Return the object that a merge patch makes of nothing. The API server looks in lists too."""
    return {name: _pruned(value) for name, value in patch.items() if value is not None}


def _pruned(value: object) -> object:
    if isinstance(value, list):
        return [_pruned(item) for item in value]
    return without_nulls(value) if isinstance(value, dict) else value


def contains(live: object, wanted: object) -> bool:
    """Whether `live` has all that `wanted` has, as an object has after the server's defaulting.

    Lists must be equal in length and order. The server omits some empty values, so an absent
    field counts as any of those.
    """
    if live is None:
        return not wanted
    if isinstance(wanted, dict):
        return isinstance(live, dict) and all(
            contains(live.get(name), value) for name, value in wanted.items()
        )
    if isinstance(wanted, list):
        return (
            isinstance(live, list) and len(live) == len(wanted) and all(map(contains, live, wanted))
        )
    return live == wanted
