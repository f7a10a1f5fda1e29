"""The one vocabulary of conditions that all areas use. No I/O."""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from msgspec.structs import replace

from nodesmith.kube.meta import Condition

AS_EXPECTED = "AsExpected"
MAX_MESSAGE = 4096
MAX_LISTED = 100

_WORD = re.compile(r"[A-Z][A-Za-z0-9]*")
_STATUS = {True: "True", False: "False", None: "Unknown"}


def condition(
    aspect: str, holds: bool | None, reason: str = AS_EXPECTED, message: str = ""
) -> Condition:
    """Return a condition without a time, which `merge` adds. None stands for Unknown."""
    return Condition(
        type=aspect, status=_STATUS[holds], reason=reason, message=shorten(message, MAX_MESSAGE)
    )


def find(conditions: Iterable[Condition], aspect: str) -> Condition | None:
    return next((found for found in conditions if found.type == aspect), None)


def is_true(conditions: Iterable[Condition], aspect: str) -> bool:
    found = find(conditions, aspect)
    return found is not None and found.status == "True"


def merge(
    current: Sequence[Condition], wanted: Iterable[Condition], owned: Collection[str], at: datetime
) -> tuple[Condition, ...]:
    """Lay `wanted` over `current`, keeping its order and every time whose status is unchanged.

    An `owned` type that is not wanted is removed. Any other type is somebody else's, and stays.
    """
    fresh = {new.type: new for new in wanted}
    merged = {old.type: old for old in current if old.type in fresh or old.type not in owned}
    for aspect, new in fresh.items():
        old = merged.get(aspect)
        since = old.last_transition_time if old and old.status == new.status else None
        merged[aspect] = replace(new, last_transition_time=since or at)
    return tuple(merged.values())


def problems(conditions: Sequence[Condition]) -> list[str]:
    """Say how conditions break Kubernetes' conventions or ours. Tests hold every area to this."""
    found: list[str] = []
    for entry in conditions:
        rules = {
            "appears twice": sum(other.type == entry.type for other in conditions) == 1,
            "has a type that is not CamelCase": _WORD.fullmatch(entry.type),
            "has a reason that is not CamelCase": _WORD.fullmatch(entry.reason),
            "is not True, False or Unknown": entry.status in _STATUS.values(),
            "has no transition time": entry.last_transition_time,
            "does not explain its reason": entry.message or entry.reason == AS_EXPECTED,
        }
        found += [f"{entry.type} {rule}" for rule, is_kept in rules.items() if not is_kept]
    return found


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def name_some(names: Collection[str], width: int = MAX_MESSAGE // 2) -> str:
    """List names for a message, and count those that are left out, so it cannot grow for ever."""
    shown: list[str] = []
    for name in sorted(names)[:MAX_LISTED]:
        width -= len(name) + len(", ")
        if width < 0:
            break
        shown.append(name)
    hidden = len(names) - len(shown)
    return ", ".join(shown) + (f" and {hidden} more" if hidden else "")
