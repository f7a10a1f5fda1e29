"""The demo's part on savings: the rollout's workload is shrunk, and its pool loses a machine."""

from contextlib import suppress

from nodesmith.disruption.api import DisruptionLedger
from nodesmith.kube.apply import apply_all
from nodesmith.kube.errors import NotFoundError
from nodesmith.kube.manifests import read_manifests
from nodesmith.kube.meta import Key, Object, now
from nodesmith.kube.scope import Scope
from nodesmith.kube.snapshot import Snapshot
from nodesmith.machines.api import Machine, MachineDeployment
from nodesmith.optimize import kinds
from nodesmith.optimize.api.action import Action, ActionType, Phase
from nodesmith.optimize.pools import kinds as pool_kinds
from nodesmith.optimize.settings import ConsolidationSettings, OptimizeSettings
from nodesmith.runtime.settings import Duration
from nodesmith.sandbox import EXAMPLES
from nodesmith.sandbox.demo.rollout import WORKLOAD, WatchedPod, Witness, least_ready
from nodesmith.sandbox.demo.stage import Stage
from nodesmith.sandbox.errors import SandboxError

# Seconds of history stand in for days.
SETTINGS = {
    "usage": {"interval": "1s"},
    "sizing": {"interval": "1s"},
    "actions": {"settle": "0s"},
    "consolidation": {"mode": "Manual", "coolDown": "0s"},
}
_PODS = Scope(WORKLOAD.namespace, label_selector=f"app={WORKLOAD.name}")


async def show_savings(stage: Stage) -> None:
    view, narrator = stage.view, stage.narrator
    witness, least = Witness(narrator), await least_ready(stage)
    narrator.step(f"Sizing {WORKLOAD.name} by what it uses")
    await _set_policies(stage)
    async with (
        view.watch(Action),
        view.watch_all(_PODS, {WatchedPod: witness.on_pod}),
        view.watch(Machine, handler=witness.on_machine),
        view.watch(DisruptionLedger, handler=witness.on_ledger),
    ):
        before = set(witness.serving)
        witness.counts = [len(before)]
        await _approve(stage, "Resize", WORKLOAD.name)
        pods = await stage.sandbox.client.list(kinds.Pod, _PODS)
        cpus = {str(pod.spec.containers[0].resources.requests["cpu"]) for pod in pods}
        same = len(before & witness.serving)
        narrator.say(f"the same {same} pods now request {', '.join(sorted(cpus))} of CPU")
        narrator.step("They now fit on one node")
        await _approve(stage, "RemoveNode", "edge-")
    fewest = witness.fewest(least)
    narrator.step(
        f"Packed: after {witness.evicted} evictions, {WORKLOAD.name} never had fewer than "
        f"{fewest} of {len(before)} pods ready"
    )
    narrator.say(f"Planning again finds {await _spare_nodes(stage)} nodes to free.")


async def _set_policies(stage: Stage) -> None:
    client = stage.sandbox.client
    bound = {f"{pool_kinds.NATIVE.bounds_prefix}min-size": "2"}
    general = Key("general", stage.sandbox.namespace)
    await client.patch(MachineDeployment, general, {"metadata": {"annotations": bound}})
    policy, binding = (each.body for each in read_manifests([EXAMPLES / "optimize/policy.yaml"]))
    policy["spec"]["settings"]["observationPeriod"]["min"] = "none"
    await apply_all(client, [policy, binding])
    stage.narrator.say("A policy binds it, and the pool general must keep its 2 machines.")


async def _approve(stage: Stage, type_: ActionType, target: str) -> None:
    def waiting() -> list[Action]:
        return [
            each
            for each in stage.view.list(Action)
            if (each.spec.type, each.status.phase) == (type_, Phase.AWAITING_APPROVAL)
            and each.spec.target.name.startswith(target)
            # Not one from before the pool had its workload.
            and (each.spec.containers or each.spec.moves)
        ]

    def ended() -> Action | None:
        found = stage.view.get(Action, *action.key)
        return found if found and found.status.finished_at else None

    await stage.until(f"a {type_} is proposed", waiting)
    action = waiting()[0]
    for line in (f"{type_} {action.spec.target}: {action.spec.reason}", *action.spec.evidence):
        stage.narrator.say(line)
    stage.narrator.say(f"approving {action.name}")
    await stage.sandbox.client.patch(Action, action.key, {"spec": {"approved": True}})
    await stage.until(f"the {type_} has ended", ended)
    status = (ended() or action).status
    if status.phase != Phase.SUCCEEDED:
        raise SandboxError(f"the {type_} failed: {status.message}")
    stage.narrator.say(status.message)


async def _spare_nodes(stage: Stage) -> int:
    from nodesmith.optimize.proposals.nodes import removals

    objects: list[Object] = []
    for kind in (*kinds.WATCHED, pool_kinds.NATIVE.machine, *pool_kinds.NATIVE.groups):
        with suppress(NotFoundError):
            objects += await stage.sandbox.client.list(kind)
    settings = OptimizeSettings(consolidation=ConsolidationSettings(cool_down=Duration()))
    return len(removals(Snapshot(objects), settings, now()))
