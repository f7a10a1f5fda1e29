"""The conditions of a node's NodeDevices, from what the parts of its agent report. No I/O."""

from collections.abc import Collection, Mapping, Sequence

from nodesmith.kube.meta import Condition
from nodesmith.runtime.conditions import condition

READY = "Ready"


def summarised(
    reported: Mapping[str, Condition],
    stored: Sequence[Condition],
    awaited: Collection[str],
    *,
    is_starting: bool,
) -> list[Condition]:
    """Return all conditions, `Ready` last. It holds once all do, the `awaited` types among them.

    A starting agent has yet to hear from the kubelet and the runtime, which is no news: what is
    stored stays, unless it is known to be well.
    """
    aspects = dict(reported)
    if is_starting:
        for old in stored:
            if old.type != READY and not (old.type in reported and _holds(reported[old.type])):
                aspects[old.type] = old
    listed = [aspects[name] for name in sorted(aspects)]
    ailing = sorted((each for each in listed if not _holds(each)), key=lambda each: each.status)
    if ailing:
        holds = False if ailing[0].status == "False" else None
        message = "; ".join(f"{each.type}: {each.message}" for each in ailing)
        return [*listed, condition(READY, holds, ailing[0].reason, message)]
    if missing := sorted(set(awaited).difference(aspects)):
        return [*listed, condition(READY, None, "Starting", f"not yet {', '.join(missing)}")]
    return [*listed, condition(READY, True)]


def _holds(aspect: Condition) -> bool:
    return aspect.status == "True"
