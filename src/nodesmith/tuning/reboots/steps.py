"""A node's next step, as the spec that its NodeBoot is to have. No I/O.

A spec with a turn needs the node's permit, and one without gives the node back.
"""

from datetime import datetime

from msgspec.structs import replace

from nodesmith.disruption.options import Progress
from nodesmith.tuning.api import BOOTCMDLINE_ANNOTATION
from nodesmith.tuning.kernel.arguments import split_arguments
from nodesmith.tuning.reboots.api import NodeBootSpec, Setback, State, Turn
from nodesmith.tuning.reboots.arguments import difference, refusal
from nodesmith.tuning.reboots.situation import Situation
from nodesmith.tuning.reboots.verdict import Verdict, others_claim, would_reboot

# Each retry may evict pods, so the pause doubles, this many times.
MAX_DOUBLINGS = 5


def next_step(now: Situation) -> NodeBootSpec:
    spec = replace(now.boot.spec, arguments=now.arguments)
    if spec.turn and now.boot.has_begun_reboot:
        return _await_return(now, spec, spec.turn)
    verdict = would_reboot(now.node, now.boot, now.arguments, now.settings)
    needs_turn = verdict.reboots or (verdict.state == "Current" and _has_stale_bootloader(now))
    if spec.setback and (
        spec.setback.arguments != now.arguments or (verdict.state == "Current" and not needs_turn)
    ):
        spec = replace(spec, setback=None)
    if not needs_turn:
        return without_turn(spec, *verdict)
    if spec.setback and spec.setback.retry_at and now.at < spec.setback.retry_at:
        return _postponed(spec, spec.setback)
    if obstacle := now.obstacle or others_claim(now.node, now.holder):
        return waiting(spec, obstacle)
    if spec.turn and spec.turn.arguments == now.arguments:
        return _go_on(now, spec, spec.turn, verdict)
    if obstacle := _unfitness(now):
        return waiting(spec, obstacle)
    until = now.at + now.settings.reboot_timeout
    turn = Turn(id=spec.turns + 1, phase="Installing", arguments=now.arguments, until=until)
    return _in_turn(replace(spec, turns=turn.id), turn, "the agent is editing the bootloader")


def after_drain(now: Situation, spec: NodeBootSpec, turn: Turn, drain: Progress) -> NodeBootSpec:
    if drain.failed:
        return _postpone(now, spec, f"the drain failed: {drain.message}")
    if not drain.done:
        return _in_turn(spec, turn, drain.message)
    until, boot_id = now.at + now.settings.reboot_timeout, now.boot.status.boot_id
    turn = replace(turn, phase="Rebooting", until=until, boot_id=boot_id)
    return _in_turn(spec, turn, "the node is drained, and its agent may reboot it")


def due_at(spec: NodeBootSpec) -> datetime | None:
    """Return when time alone changes the step."""
    if spec.turn:
        return spec.turn.until
    return spec.setback.retry_at if spec.setback else None


def waiting(spec: NodeBootSpec, obstacle: str) -> NodeBootSpec:
    return without_turn(spec, "Waiting", obstacle)


def without_turn(spec: NodeBootSpec, state: State, message: str) -> NodeBootSpec:
    return replace(spec, turn=None, state=state, message=message)


def _has_stale_bootloader(now: Situation) -> bool:
    """Whether the next boot would lose the arguments, as after an edit that was undone."""
    status = now.boot.status
    is_ours = bool(status.added) and now.is_covered and not status.unsupported
    is_stale = is_ours and status.installed != now.arguments
    return is_stale and not refusal(now.arguments, status.bootloader)


def _unfitness(now: Situation) -> str:
    if not now.node.is_ready:
        return "the node is not Ready"
    # A newcomer to the pool may disagree, and an edit reaches nodes before it is published.
    own = split_arguments(now.node.metadata.annotations.get(BOOTCMDLINE_ANNOTATION, ""))
    if now.arguments and own != now.arguments:
        return "the node's profile does not give the arguments that its pool last agreed on"
    # A label or a Tuned may be gone for a moment only, as when it is replaced.
    if not now.arguments and own and own == now.boot.status.installed:
        return "its pool has no arguments, but the node's profile still gives those that it has"
    return ""


def _go_on(now: Situation, spec: NodeBootSpec, turn: Turn, verdict: Verdict) -> NodeBootSpec:
    """Take a turn further whose reboot has not begun."""
    status = now.boot.status
    if status.answered == turn.id and status.error:
        return _postpone(now, spec, f"the bootloader was not changed: {status.error}")
    if turn.phase == "Draining":
        return spec
    if now.at >= turn.until:
        return _postpone(now, spec, "the node's tuning agent did not answer in time")
    if status.answered != turn.id or not verdict.reboots:
        return spec
    if turn.boot_id == status.boot_id and now.node.spec.unschedulable:
        return spec
    # Also after a grant, if somebody has opened or rebooted the node since.
    until = now.at + now.settings.drain_timeout
    return _in_turn(spec, replace(turn, phase="Draining", until=until, boot_id=""), verdict.reason)


def _await_return(now: Situation, spec: NodeBootSpec, turn: Turn) -> NodeBootSpec:
    status, has_booted = now.boot.status, now.boot.status.boot_id != turn.boot_id
    if now.node.is_ready and (has_booted or (now.at >= turn.until and not now.is_covered)):
        failure = Setback(arguments=turn.arguments, cause="a reboot did not bring the arguments")
        has_failed = has_booted and difference(turn.arguments, status)
        spec = replace(spec, setback=failure if has_failed else None)
        boot = replace(now.boot, spec=spec)
        return without_turn(spec, *would_reboot(now.node, boot, now.arguments, now.settings))
    if now.at < turn.until:
        return _in_turn(spec, turn, status.error or "waiting for the node to come back")
    cause = status.error or "the node has not come back from its reboot"
    cure = "It keeps the permit, and no other node is rebooted: bring it back, or delete the Node"
    return replace(spec, state="Stuck", message=f"{cause}. {cure}")


def _in_turn(spec: NodeBootSpec, turn: Turn, message: str) -> NodeBootSpec:
    return replace(spec, turn=turn, state=turn.phase, message=message)


def _postpone(now: Situation, spec: NodeBootSpec, cause: str) -> NodeBootSpec:
    count = spec.setback.count if spec.setback else 0
    retry_at = now.at + now.settings.retry_interval * 2 ** min(count, MAX_DOUBLINGS)
    setback = Setback(arguments=now.arguments, cause=cause, count=count + 1, retry_at=retry_at)
    return _postponed(spec, setback)


def _postponed(spec: NodeBootSpec, setback: Setback) -> NodeBootSpec:
    message = f"{setback.cause}. The next try is at {setback.retry_at:%Y-%m-%d %H:%M:%S} UTC"
    return without_turn(replace(spec, setback=setback), "Postponed", message)
