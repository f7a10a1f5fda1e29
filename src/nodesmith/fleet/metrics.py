"""Nodes, permits and policies, as Prometheus series. None has a label for the node."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import get_args

from prometheus_client.core import GaugeMetricFamily

from nodesmith.disruption.api import LEDGER_NAME, DisruptionLedger, LedgerSpec
from nodesmith.disruption.gating import is_gated, record_of
from nodesmith.disruption.policy.api import VALID, NodePolicy
from nodesmith.disruption.policy.rollout import Phase
from nodesmith.disruption.policy.selection import is_healthy
from nodesmith.fleet.conflicts.api import NodeConflicts
from nodesmith.kube.core import Node
from nodesmith.kube.meta import now
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import forever
from nodesmith.kube.view import View
from nodesmith.runtime.conditions import find
from nodesmith.runtime.context import Context
from nodesmith.runtime.gauges import labelled, reporting, tally
from nodesmith.runtime.pause import hands_off

_Gauges = Iterator[GaugeMetricFamily]


async def run(context: Context) -> None:
    """The other kinds are watched by the parts that act on them."""
    cache = context.cache
    async with cache.watch(DisruptionLedger, Scope(name=LEDGER_NAME)):
        sources = (partial(source, cache) for source in (nodes, policies, conflicts))
        with reporting(*sources, lambda: permits(cache, now())):
            await forever()


def nodes(view: View) -> _Gauges:
    found = tuple(view.list(Node))
    yield tally(
        "nodesmith_nodes",
        "Nodes, by whether they are Ready and have a network.",
        "state",
        ("healthy", "unhealthy"),
        ("healthy" if is_healthy(node) else "unhealthy" for node in found),
    )
    cordoned = sum(node.spec.unschedulable for node in found)
    yield GaugeMetricFamily("nodesmith_cordoned_nodes", "Cordoned nodes, by anybody.", cordoned)
    spared = sum(bool(hands_off(node)) for node in found)
    yield GaugeMetricFamily("nodesmith_hands_off_nodes", "Nodes that are left alone.", spared)
    yield tally(
        "nodesmith_gated_nodes",
        "Nodes at the readiness gate.",
        "state",
        ("Waiting", "TimedOut", "Failed"),
        (_gate_state(node) for node in found if is_gated(node)),
    )


def _gate_state(node: Node) -> str:
    record = record_of(node)
    return record.state if record and record.state != "Released" else "Waiting"


def permits(view: View, at: datetime) -> _Gauges:
    ledger = view.get(DisruptionLedger, LEDGER_NAME)
    spec = ledger.spec if ledger else LedgerSpec()
    # As timestamps, which a time without a zone has too.
    oldest = min((each.since.timestamp() for each in spec.permits), default=at.timestamp())
    yield GaugeMetricFamily("nodesmith_permits", "Permits in the ledger.", len(spec.permits))
    yield GaugeMetricFamily(
        "nodesmith_permit_waiters", "Requests that the ledger lists as waiting.", len(spec.waiting)
    )
    yield GaugeMetricFamily(
        "nodesmith_oldest_permit_age_seconds",
        "How long the oldest permit has been held. 0 without one.",
        max(at.timestamp() - oldest, 0),
    )


def policies(view: View) -> _Gauges:
    statuses = {policy.name: policy.status for policy in tuple(view.list(NodePolicy))}
    verdicts = {name: find(each.conditions, VALID) for name, each in statuses.items()}
    budgets = {name: each.disruption for name, each in statuses.items() if each.disruption}
    gates = {name: each.readiness for name, each in statuses.items() if each.readiness}
    rollouts = {name: each.tuning_rollout for name, each in statuses.items() if each.tuning_rollout}
    figures: dict[tuple[str, str], dict[str, float]] = {
        ("policy_invalid", "1 while a NodePolicy is not Valid."): {
            name: valid.status == "False" for name, valid in verdicts.items() if valid
        },
        ("budget_allowed_nodes", "Nodes that may be out at once."): {
            name: each.allowed for name, each in budgets.items()
        },
        ("budget_out_nodes", "Nodes that count as out."): {
            name: each.out for name, each in budgets.items()
        },
        ("drifted_nodes", "Nodes in service that have drifted."): {
            name: each.drifted for name, each in gates.items()
        },
        ("rollout_affected_nodes", "Nodes that the tuning on trial changes."): {
            name: each.affected for name, each in rollouts.items()
        },
        ("rollout_updated_nodes", "Nodes that have the tuning on trial."): {
            name: each.updated for name, each in rollouts.items()
        },
    }
    for (name, meaning), values in figures.items():
        yield labelled(f"nodesmith_{name}", meaning, "policy", values)
    phases = GaugeMetricFamily(
        "nodesmith_rollout_phase", "1 for a staged rollout's phase.", labels=["policy", "phase"]
    )
    for name, rollout in rollouts.items():
        for phase in get_args(Phase):
            phases.add_metric([name, phase], rollout.phase == phase)
    yield phases


def conflicts(view: View) -> _Gauges:
    count = len(view.list(NodeConflicts))
    yield GaugeMetricFamily("nodesmith_conflicted_nodes", "Nodes that have NodeConflicts.", count)
