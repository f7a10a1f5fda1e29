"""Who may disrupt which node, and how the ledger changes. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from nodesmith.disruption.api import MAX_REASON, Permit
from nodesmith.kube.meta import Json, to_json
from nodesmith.runtime.conditions import shorten

_SUMMARISED = 3

# It names no node, or every waiting object's status would be rewritten at each turn.
ONE_AT_A_TIME = (
    "nodes are disrupted one at a time, and another is out: see `kubectl get disruptionledger`"
)
NO_LEDGER = "the node's cluster has no DisruptionLedger API: run `nodesmith install --crds-only`"


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    node: str
    node_uid: str
    holder: str
    reason: str = ""
    self_limited: bool = False
    take_over: bool = False


@dataclass(frozen=True, slots=True)
class Standing:
    """All that a request is judged by."""

    # By node name, oldest first.
    permits: Mapping[str, Permit]
    has_ledger: bool = True

    def holds(self, request: Request) -> bool:
        held = self.permits.get(request.node)
        return bool(held and (held.node_uid, held.holder) == (request.node_uid, request.holder))


def refusal(standing: Standing, request: Request) -> str:
    """Say why a permit may not be granted, or nothing if it may."""
    if held := standing.permits.get(request.node):
        if held.node_uid != request.node_uid:
            return f"another node named {held.node} has a permit, held by {_describe(held)}"
        if held.holder == request.holder or request.take_over:
            return ""
        return f"the permit for node {held.node} is held by {_describe(held)}"
    if request.self_limited:
        return ""
    if not standing.has_ledger:
        return NO_LEDGER
    return ONE_AT_A_TIME if standing.permits else ""


def grant(standing: Standing, request: Request, at: datetime) -> tuple[Standing, str]:
    """Return the standing after a request, and its refusal."""
    if (why_not := refusal(standing, request)) or standing.holds(request):
        return standing, why_not
    held = standing.permits.get(request.node)
    permit = Permit(
        node=request.node,
        node_uid=request.node_uid,
        holder=request.holder,
        reason=shorten(request.reason, MAX_REASON),
        since=held.since if held else at,
    )
    return _with(standing, permit), ""


def hand_over(
    standing: Standing, node: str, giver: str, taker: str, reason: str
) -> tuple[Standing, str]:
    """Return the standing with the node's permit passed on, and why it was not."""
    held = standing.permits.get(node)
    if held and held.holder == taker:
        return standing, ""
    if held is None or held.holder != giver:
        return standing, f"{giver} holds no permit for node {node}"
    return _with(standing, replace(held, holder=taker, reason=shorten(reason, MAX_REASON))), ""


def end(
    standing: Standing, node: str, *, holder: str | None = None, node_uid: str | None = None
) -> Standing:
    """Return the standing without the node's permit, if it has that holder or that UID."""
    held = standing.permits.get(node)
    if held is None or not (held.holder == holder or held.node_uid == node_uid):
        return standing
    rest = {name: permit for name, permit in standing.permits.items() if name != node}
    return Standing(rest, standing.has_ledger)


def ledger_spec(permits: Sequence[Permit]) -> Json:
    """Return the spec that lists `permits`, with every field, so that it can be a merge patch."""
    summary = ", ".join(f"{each.node}: {_describe(each)}" for each in permits[:_SUMMARISED])
    if len(permits) > _SUMMARISED:
        summary += f" and {len(permits) - _SUMMARISED} more"
    return {"permits": list(map(to_json, permits)), "count": len(permits), "summary": summary}


def _with(standing: Standing, permit: Permit) -> Standing:
    return Standing({**standing.permits, permit.node: permit}, standing.has_ledger)


def _describe(permit: Permit) -> str:
    return f"{permit.holder} ({permit.reason})" if permit.reason else permit.holder
