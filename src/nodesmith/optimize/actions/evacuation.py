"""Emptying a cordoned node a pod at a time, each only while it has a place to go."""

from functools import partial

from nodesmith.kube.meta import now
from nodesmith.kube.revise import revise
from nodesmith.kube.scope import Scope, field_equals
from nodesmith.kube.view import View
from nodesmith.optimize.actions import clones, quota, relocation
from nodesmith.optimize.actions.executor import AT_ONCE, Done, Failed, Outcome, Wait
from nodesmith.optimize.actions.journal import Run
from nodesmith.optimize.detectors import is_declared_daemon
from nodesmith.optimize.kinds import Node, Pod
from nodesmith.optimize.pools.fence import fence_patch, unfence_patch
from nodesmith.optimize.pools.still import off_loop
from nodesmith.optimize.proposals.difference import is_under_way
from nodesmith.optimize.proposals.sync import ACTIONS_BY_TYPE
from nodesmith.optimize.settings import OptimizeSettings
from nodesmith.optimize.workloads import workload_of

STEP = "evacuating"
_MAX_FENCED = 100

# Why the node must stay, or else its pods' targets in order, and the other nodes that can go.
_Verdict = tuple[str, list[tuple[str, str]], list[str]]


async def plan_again(run: Run) -> str:
    """Note where the node's pods can go now, and fence the other spare nodes. Or say why not."""
    node = run.spec.target.name
    problem, routes, spare = await off_loop(run.view, partial(_plan, node, run.settings))
    if problem:
        return f"node {node} is needed after all: {problem}"
    if run.settings.consolidation.mode != "Automatic":
        actions = run.view.lookup(ACTIONS_BY_TYPE, "RemoveNode", run.settings.namespace)
        approved = {action.spec.target.name for action in actions if is_under_way(action)}
        spare = [name for name in spare if name in approved]
    await run.record(routes=routes)
    await fence(run, spare[:_MAX_FENCED] if routes else [])
    return ""


async def fence(run: Run, names: list[str]) -> None:
    """Leave this Action's taint on exactly these nodes."""
    client, uid = run.context.client, run.action.metadata.uid
    before = run.note("fenced", list[str]) or []
    await run.record(fenced=sorted({*before, *names}) or None)
    for name in sorted({*before, *names}):
        if node := await client.find(Node, name):
            lower, raise_ = (
                partial(unfence_patch, has_ended=uid.__eq__),
                partial(fence_patch, uid=uid),
            )
            await revise(client, node, raise_ if name in names else lower)
    await run.record(fenced=sorted(names) or None)


async def advance(run: Run) -> Outcome:
    """Done once each pod that has to go is terminating, and has been replaced."""
    if it := relocation.current(run):
        if relocation.is_stranded(run.view, it):
            await fence(run, [])
            if run.elapsed > run.settings.actions.patience:
                return Failed(f"the scheduler finds no node for the replacement of {it.pod}")
        if not isinstance(outcome := await relocation.advance(run, it), Done):
            return outcome
        await quota.restore(run)
        await run.record(STEP, relocation=None)
    pods = await _residents(run)
    if not pods:
        return Done()
    route = _next(run, pods)
    if route is None:
        if problem := await plan_again(run):
            return Failed(problem)
        route = _next(run, pods)
    if route is None:
        message = f"waiting for a place for pod {min(pods)}"
        return Failed(f"timed out: {message}") if run.is_overdue else Wait(message)
    pod, to = route
    await relocation.begin(run, STEP, pod, to, with_clone=_needs_clone(run, pod, to))
    return Wait(f"moving pod {pod.key}", AT_ONCE)


def _plan(node: str, settings: OptimizeSettings, view: View) -> _Verdict:
    from nodesmith.optimize.proposals.nodes import removable

    found = removable(view, settings, now(), leaving=(node,))
    routes = [(f"{m.namespace}/{m.pod}", m.target) for m in found.moves if m.source == node]
    return found.why_kept(node), routes, [name for name in found.freed_nodes if name != node]


async def _residents(run: Run) -> dict[str, Pod]:
    """From the server, since a pod that the cache lacks would be evicted unchecked."""
    from nodesmith.optimize.scheduling.questions import is_daemon

    scope = Scope(field_selector=field_equals("spec.nodeName", run.spec.target.name))
    return {
        str(pod.key): pod
        for pod in await run.context.client.list(Pod, scope)
        if not (pod.is_finished or pod.is_terminating or is_daemon(pod))
        if not is_declared_daemon(pod, run.settings)
    }


def _next(run: Run, pods: dict[str, Pod]) -> tuple[Pod, str] | None:
    """Return the next move, unless the plan is out of date."""
    from nodesmith.optimize.scheduling import fits

    routes = dict(run.note("routes", list[tuple[str, str]]) or ())
    if pods.keys() - routes.keys():
        return None
    pod, to = next((pods[key], to) for key, to in routes.items() if key in pods)
    return (pod, to) if fits(run.view, pod, to) else None


def _needs_clone(run: Run, pod: Pod, to: str) -> bool:
    """Whether it is the only one that serves, and two of it may run at once."""
    from nodesmith.optimize.scheduling import misfit

    view, workload = run.view, workload_of(run.view, pod)
    return (
        [each.name for each in relocation.ready_pods(view, workload)] == [pod.name]
        and not pod.spec.volumes
        and not clones.objection(view, pod, run.settings)
        and not misfit(view, pod, to, beside_itself=True)
    )
