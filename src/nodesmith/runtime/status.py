"""Writing an object's status: once a reconcile, on every exit, and only if it changed."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from typing import Any

from msgspec.structs import replace

from nodesmith.kube.meta import Condition, Model, Object, now, to_json
from nodesmith.kube.patch import merge_patch
from nodesmith.runtime import conditions
from nodesmith.runtime.context import Context


class Draft:
    """The status that a reconcile wants. What it does not mention stays as it is."""

    def __init__(self) -> None:
        self.fields: dict[str, Any] = {}
        self.conditions: list[Condition] = []
        self.warnings: list[Condition] = []

    def update(self, **fields: Any) -> None:
        """Set fields of the status Struct, by their Python names."""
        self.fields |= fields

    def set(self, condition: Condition, *, warn: bool = False) -> None:
        """Set a condition. With `warn`, a Warning Event says so too, if it is news."""
        self.conditions.append(condition)
        if warn:
            self.warnings.append(condition)


@asynccontextmanager
async def status_of(
    context: Context, subject: Object, *, owns: Collection[str] = (), blank: Model | None = None
) -> AsyncIterator[Draft]:
    """Collect a status during the block, and write it at the end, even if the block fails.

    Conditions of the types in `owns` are removed unless the block sets them, or fails. `blank` is
    the status to start from, for kinds whose `status` may be None.
    """
    draft = Draft()
    try:
        yield draft
    except Exception:
        await _write(context, subject, draft, (), blank)
        raise
    await _write(context, subject, draft, owns, blank)


async def _write(
    context: Context, subject: Object, draft: Draft, owns: Collection[str], blank: Model | None
) -> None:
    old: Any = getattr(subject, "status")  # noqa: B009
    base: Any = old or blank
    base = replace(base, **draft.fields)
    merged = conditions.merge(base.conditions, draft.conditions, owns, now())
    new = replace(base, conditions=merged)
    if new == old:
        return
    patch = {"status": merge_patch(to_json(old) if old else {}, to_json(new))}
    await context.writer.patch(subject, patch, subresource="status", if_unchanged=True)
    for warning in draft.warnings:
        if conditions.find(merged, warning.type) not in base.conditions:
            context.events.warning(subject, warning.reason, warning.message)
