"""Each area in a few figures, from the status that its objects report."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

from nodesmith.compliance import marks
from nodesmith.compliance.api.results import ComplianceCheckResult
from nodesmith.compliance.api.scan import ComplianceScan
from nodesmith.compliance.report.build import is_finished
from nodesmith.devices.api.node import NodeDevices
from nodesmith.disruption.api import LEDGER_NAME, DisruptionLedger
from nodesmith.disruption.policy.api import NodePolicy
from nodesmith.fleet.capture import Capture
from nodesmith.fleet.explain.sections import every
from nodesmith.fleet.status.model import AreaStatus, Tally
from nodesmith.kube.meta import Object
from nodesmith.machines.api import Machine, MachineDeployment
from nodesmith.optimize.api.action import Action
from nodesmith.runtime.conditions import counted
from nodesmith.tuning.api import Profile, Tuned
from nodesmith.tuning.profiles import Progress, is_deferred, progress_of


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def _machines(capture: Capture) -> AreaStatus:
    namespace = capture.settings.machines.namespace
    machines = every(capture.view, Machine, namespace)
    tallies = []
    for pool in every(capture.view, MachineDeployment, namespace):
        wanted, status = pool.spec.replicas, pool.status
        old = status.replicas - status.updated_replicas
        message = f"{status.available_replicas:,} of {wanted:,} available"
        message += f", rolling out: {old:,} to go" * (old > 0) + ", paused" * pool.spec.paused
        counts = {"wanted": wanted, "available": status.available_replicas, "outdated": max(old, 0)}
        tallies.append(Tally(pool.name, message, counts))
    if not (machines or tallies):
        return AreaStatus("Empty", f"no Machine in namespace {namespace}")
    phases = Counter(machine.phase or "new" for machine in machines)
    return AreaStatus("On", _listed(dict(phases.most_common())) or "no Machine yet", tuple(tallies))


def profile_state(profile: Profile) -> tuple[str, str]:
    """Return the profile that a node is given, and: applied, pending or degraded."""
    name = profile.spec.config.tuned_profile if profile.spec else "-"
    progress = Progress.WAITING if is_deferred(profile) else progress_of(profile)
    return name, "pending" if progress is Progress.WAITING else progress.value


def _tuning(capture: Capture) -> AreaStatus:
    profiles = every(capture.view, Profile, capture.settings.tuning.namespace)
    if not profiles:
        return AreaStatus("Empty", "no node has a Profile")
    by_name: dict[str, Counter[str]] = defaultdict(Counter)
    for name, state in map(profile_state, profiles):
        by_name[name][state] += 1
    ranked = sorted(by_name.items(), key=lambda item: (-item[1].total(), item[0]))
    tallies = tuple(Tally(name, _listed(dict(sorted(n.items()))), dict(n)) for name, n in ranked)
    message = f"{counted(len(tallies), 'profile')} on {counted(len(profiles), 'node')}"
    return AreaStatus("On", message, tallies)


def _devices(capture: Capture) -> AreaStatus:
    reports = every(capture.view, NodeDevices, capture.settings.devices.namespace)
    if not reports:
        return AreaStatus("Empty", "no agent has reported")
    offers = [each.status.published for each in reports if each.status.published]
    message = f"{counted(sum(offers), 'device')} offered on {counted(len(offers), 'node')}"
    return AreaStatus("On", message)


def _compliance(capture: Capture) -> AreaStatus:
    namespace = capture.settings.compliance.namespace
    scans = every(capture.view, ComplianceScan, namespace)
    if not scans:
        return AreaStatus("Empty", f"no scan in namespace {namespace}")
    checks: dict[str, Counter[str]] = defaultdict(Counter)
    for result in every(capture.view, ComplianceCheckResult, namespace):
        checks[result.metadata.labels.get(marks.SCAN_NAME, "")][result.status] += 1
    tallies = []
    for scan in scans:
        counts = dict(sorted(checks[scan.name].items()))
        state = scan.status.result if is_finished(scan) else scan.status.phase or "PENDING"
        tallies.append(Tally(scan.name, f"{state} ({_listed(counts) or 'no results'})", counts))
    return AreaStatus("On", counted(len(scans), "scan"), tuple(tallies))


def _optimize(capture: Capture) -> AreaStatus:
    actions = every(capture.view, Action, capture.settings.optimize.namespace)
    if not actions:
        return AreaStatus("Empty", "no Action is proposed")
    by_type: dict[str, Counter[str]] = defaultdict(Counter)
    for action in actions:
        by_type[action.spec.type][action.status.phase or "new"] += 1
    tallies = tuple(Tally(name, _listed(n), dict(n)) for name, n in sorted(by_type.items()))
    return AreaStatus("On", counted(len(actions), "Action"), tallies)


def _fleet(capture: Capture) -> AreaStatus:
    ledger = capture.view.get(DisruptionLedger, LEDGER_NAME)
    permits, waiting = (ledger.spec.permits, ledger.spec.waiting) if ledger else ((), ())
    tallies = tuple(map(_policy, every(capture.view, NodePolicy)))
    if not (tallies or permits or waiting):
        return AreaStatus("Empty", "no NodePolicy, and no permit is held")
    message = f"{counted(len(permits), 'permit')} held, {len(waiting)} waiting"
    return AreaStatus("On", message, tallies)


def _policy(policy: NodePolicy) -> Tally:
    status = policy.status
    counts, parts = {"nodes": status.nodes}, [counted(status.nodes, "node")]
    if budget := status.disruption:
        counts |= {"out": budget.out, "allowed": budget.allowed}
        parts.append(f"{budget.out} out of {budget.allowed} allowed")
        if budget.next_window:
            parts.append(f"next window {budget.next_window:%Y-%m-%d %H:%M %Z}")
    if gate := status.readiness:
        counts |= {"gated": gate.gated, "drifted": gate.drifted}
        parts.append(f"{gate.gated:,} gated")
    if (rollout := status.tuning_rollout) and rollout.phase != "Complete":
        counts |= {"updated": rollout.updated, "affected": rollout.affected}
        parts.append(f"rollout {rollout.phase} at {rollout.updated:,} of {rollout.affected:,}")
    return Tally(policy.name, ", ".join(parts), counts)


# An area is absent where the cluster has none of its kinds.
SUMMARIES: dict[str, tuple[tuple[type[Object], ...], Callable[[Capture], AreaStatus]]] = {
    "machines": ((Machine, MachineDeployment), _machines),
    "tuning": ((Profile, Tuned), _tuning),
    "devices": ((NodeDevices,), _devices),
    "compliance": ((ComplianceScan, ComplianceCheckResult), _compliance),
    "optimize": ((Action,), _optimize),
    "fleet": ((NodePolicy, DisruptionLedger), _fleet),
}
