"""The fields of an owner that a change sets, and how to put them back. No I/O."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

from nodesmith.errors import InputError
from nodesmith.kube.meta import Json, Model
from nodesmith.optimize.changes import Change
from nodesmith.optimize.field_paths import format_path, parse_path, set_value, value_at
from nodesmith.optimize.orm.links import Linked, OwnerRoute


class Edit(Model):
    field: str
    old: Any = None
    new: int | str
    # How many steps of its path existed.
    depth: int


def edits_for(owner: Json, route: OwnerRoute, changes: Sequence[Change]) -> list[Edit]:
    edits = []
    for change in changes:
        places = [
            each
            for each in route.links_for(change.path)
            if not each.link.is_optional or value_at(owner, parse_path(each.link.owner)[:-1])
        ]
        if change.is_needed and not places:
            raise InputError(f"{route.origin} does not map {change.field}")
        edits += [edit for place in places for edit in _edit(owner, place, change)]
    return edits


def applied(owner: Json, edits: Sequence[Edit]) -> Json:
    body = copy.deepcopy(owner)
    for edit in edits:
        path = parse_path(edit.field)
        if value_at(body, path) not in (edit.old, edit.new):
            raise InputError(f"somebody else changed the owner's {edit.field}")
        set_value(body, path, edit.new)
    return body


def reverted(owner: Json, edits: Sequence[Edit]) -> Json:
    """Only what still has our value, with the maps that were made for it."""
    body = copy.deepcopy(owner)
    for edit in edits:
        path = parse_path(edit.field)
        if Change(field=edit.field, value=edit.new).is_made(value_at(body, path)):
            set_value(body, path, edit.old)
            for depth in range(len(path) - 1, edit.depth, -1):
                if value_at(body, path[:depth]) == {}:
                    set_value(body, path[:depth], None)
    return body


def _edit(owner: Json, place: Linked, change: Change) -> Iterator[Edit]:
    path, field = place.path, format_path(place.path)
    old = value_at(owner, path)
    # Figures that stay are written too where absent: given some, an operator drops its defaults.
    if change.is_made(old) or (old is not None and not change.is_needed):
        return
    if not place.link.is_bound:
        Change(field=field, value=change.value, olds=change.olds).check(old)
    elif change.value == 1 and old in (0, "0") and str(path[-1]).rpartition("/")[2][:3] == "min":
        # It may go on scaling to zero.
        return
    depth = max(n for n in range(len(path) + 1) if value_at(owner, path[:n]) is not None)
    new = str(change.value) if "annotations" in path else change.value
    yield Edit(field=field, old=old, new=new, depth=depth)
