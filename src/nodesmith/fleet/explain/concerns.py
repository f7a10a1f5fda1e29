"""What is wrong with a node and what it waits for, by what the operator and agents report."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from nodesmith.devices.api.node import NodeDevices
from nodesmith.devices.summary import READY
from nodesmith.disruption.api import LEDGER_NAME, DisruptionLedger
from nodesmith.disruption.cordon import CORDONED_BY
from nodesmith.disruption.gating import GATE_TAINT, is_gated, record_of
from nodesmith.disruption.policy.readiness import ReadinessStatus
from nodesmith.disruption.policy.selection import ailment, all_policies
from nodesmith.disruption.state import read_state
from nodesmith.fleet.capture import Capture
from nodesmith.fleet.conflicts.captured import conflicts_on
from nodesmith.fleet.conflicts.ground import Ground
from nodesmith.fleet.explain.model import Concern
from nodesmith.kube.core import Node
from nodesmith.kube.errors import UnknownStateError
from nodesmith.machines.api.machine import Machine, OperationState, Phase
from nodesmith.machines.indexes import MACHINES_BY_NODE
from nodesmith.runtime.conditions import find
from nodesmith.runtime.pause import hands_off, why_paused
from nodesmith.tuning.api import APPLIED, DEFERRED, DEGRADED, DRIFTED, Profile
from nodesmith.tuning.profiles import is_deferred
from nodesmith.tuning.reboots.api import NodeBoot

_SICK_PHASES = (Phase.CRASH_LOOP, Phase.UNKNOWN, Phase.FAILED, Phase.UPDATE_FAILED)
_FAILED_BOOTS = ("Unsupported", "Refused", "Stuck", "Failed")


def concerns_of(capture: Capture, node: Node, ground: Ground) -> list[Concern]:
    """Problems come first. What cannot be read is left to its area's section to report."""
    found: list[Concern] = []
    for area, source in _SOURCES:
        if not area or capture.is_on(area):
            with suppress(UnknownStateError):
                found += source(capture, node)
    found += (
        Concern("Problem", "fleet", each.reason, str(each)) for each in conflicts_on(ground, node)
    )
    return sorted(found, key=lambda concern: concern.level != "Problem")


def pauses(capture: Capture) -> list[Concern]:
    """Areas that one Pause stops are named together."""
    areas: dict[str, list[str]] = {}
    with suppress(UnknownStateError):
        for area in capture.installation.areas:
            if reason := why_paused(capture.view, area):
                areas.setdefault(reason.removeprefix(f"{area} is "), []).append(area)
    return [
        Concern("Waiting", "fleet", "Paused", f"{', '.join(names)}: {reason}")
        for reason, names in areas.items()
    ]


def machine_concern(machine: Machine) -> Concern | None:
    operation = machine.status.last_operation
    message = operation.description or f"its machine is {machine.phase or 'new'}"
    if machine.phase in _SICK_PHASES or operation.state == OperationState.FAILED:
        return Concern("Problem", "machines", "MachineFailing", message)
    if machine.is_terminating:
        return Concern("Waiting", "machines", "MachineTerminating", message)
    if machine.phase == Phase.UPDATING:
        return Concern("Waiting", "machines", "InPlaceUpdate", message)
    if machine.phase in (Phase.NEW, Phase.PENDING):
        return Concern("Waiting", "machines", "MachineJoining", message)
    return None


def _node(capture: Capture, node: Node) -> Iterator[Concern]:
    if sickness := ailment(node):
        yield Concern("Problem", "node", "Unhealthy", f"it is {sickness}")
    if reason := hands_off(node):
        yield Concern("Waiting", "node", "HandsOff", reason.replace(f"node {node.name}", "it", 1))
    if drain := read_state(node):
        message = f"{drain.holder} drains it until {drain.deadline:%Y-%m-%d %H:%M %Z}"
        refused = sum(map(bool, drain.refusals.values()))
        held = f"pods that a PodDisruptionBudget holds: {refused}" if refused else ""
        parts = filter(None, (message, held, drain.error))
        yield Concern("Waiting", "node", "Draining", "; ".join(parts))
    elif node.spec.unschedulable:
        holder = node.metadata.annotations.get(CORDONED_BY, "somebody else")
        yield Concern("Waiting", "node", "Cordoned", f"{holder} has cordoned it")


def _gate(capture: Capture, node: Node) -> Iterator[Concern]:
    if not is_gated(node):
        return
    record = record_of(node)
    if record and record.state in ("TimedOut", "Failed"):
        yield Concern("Problem", "fleet", "GateTimedOut", record.message)
        return
    lack = listed_lack(capture, node)
    yield Concern("Waiting", "fleet", "Gated", lack or f"it has the taint {GATE_TAINT}")


def listed_lack(capture: Capture, node: Node) -> str | None:
    """Return what a policy's status says that a gated node waits for, if one lists it.

    The Node's own record changes only with its state.
    """
    listed = (each for gate in _gates(capture) for each in gate.gated_nodes)
    return next((each.message for each in listed if each.node == node.name), None)


def _drift(capture: Capture, node: Node) -> Iterator[Concern]:
    for gate in _gates(capture):
        for drifted in gate.drifted_nodes:
            if drifted.node == node.name:
                yield Concern("Problem", "fleet", "NoLongerPasses", drifted.message)


def _gates(capture: Capture) -> list[ReadinessStatus]:
    with suppress(UnknownStateError):
        return [gate for policy in all_policies(capture.view) if (gate := policy.status.readiness)]
    return []


def _permit(capture: Capture, node: Node) -> Iterator[Concern]:
    ledger = capture.view.get(DisruptionLedger, LEDGER_NAME)
    for permit in ledger.spec.permits if ledger else ():
        if (permit.node, permit.node_uid) == (node.name, node.metadata.uid):
            message = ": ".join(filter(None, (f"{permit.holder} has its permit", permit.reason)))
            yield Concern("Waiting", "fleet", "HoldsPermit", message)
    for waiter in ledger.spec.waiting if ledger else ():
        if waiter.node == node.name:
            message = f"{waiter.holder} waits for a permit: {waiter.message}"
            yield Concern("Waiting", "fleet", "AwaitsPermit", message)


def _machine(capture: Capture, node: Node) -> Iterator[Concern]:
    namespace = capture.settings.machines.namespace
    for machine in capture.view.lookup(MACHINES_BY_NODE, node.name, namespace):
        if concern := machine_concern(machine):
            yield concern


def _profile(capture: Capture, node: Node) -> Iterator[Concern]:
    profile = capture.view.get(Profile, node.name, capture.settings.tuning.namespace)
    if profile is None:
        return
    conditions = profile.status.conditions if profile.status else ()
    applied = find(conditions, APPLIED)
    for aspect in (DRIFTED,) if is_deferred(profile) else (DEGRADED, DRIFTED):
        found = find(conditions, aspect)
        if found and found.status == "True":
            yield Concern("Problem", "tuning", aspect, found.message or found.reason)
    observed = profile.status.observed_generation if profile.status else 0
    if applied is None or 0 < observed < profile.metadata.generation:
        yield Concern("Waiting", "tuning", "Applying", "its agent has yet to apply its Profile")
    elif applied.status != "True":
        reason = "DeferredUpdate" if applied.reason == DEFERRED else "NotApplied"
        yield Concern("Waiting", "tuning", reason, applied.message or applied.reason)


def _boot(capture: Capture, node: Node) -> Iterator[Concern]:
    boot = capture.view.get(NodeBoot, node.name, capture.settings.tuning.namespace)
    if boot and boot.spec.state not in ("Current", "Unknown"):
        message = boot.spec.message or f"its reboot is {boot.spec.state}"
        if boot.spec.state in _FAILED_BOOTS:
            yield Concern("Problem", "tuning", "RebootFailing", message)
        else:
            yield Concern("Waiting", "tuning", "Reboot", message)


def _devices(capture: Capture, node: Node) -> Iterator[Concern]:
    found = capture.view.get(NodeDevices, node.name, capture.settings.devices.namespace)
    if found is None:
        return
    if (ready := find(found.status.conditions, READY)) and ready.status == "False":
        yield Concern("Problem", "devices", "DevicesNotReady", ready.message or ready.reason)
    if request := found.status.drain_request:
        progress = found.spec.drain.message if found.spec.drain else ""
        message = "; ".join(filter(None, (request.reason, progress)))
        yield Concern("Waiting", "devices", "VfChange", message)


_SOURCES: tuple[tuple[str, Callable[[Capture, Node], Iterator[Concern]]], ...] = (
    ("", _node),
    ("", _gate),
    ("fleet", _drift),
    ("", _permit),
    ("machines", _machine),
    ("tuning", _profile),
    ("tuning", _boot),
    ("devices", _devices),
)
