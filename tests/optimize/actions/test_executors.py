"""Actions on a real API server, scheduler and controller manager, with simulated nodes."""

import asyncio
import sys

import pytest
from prometheus_client import REGISTRY

from nodesmith.errors import InputError
from nodesmith.kube.core import Event
from nodesmith.kube.scope import Scope
from nodesmith.optimize import kinds
from nodesmith.optimize.actions import approval
from nodesmith.optimize.actions.quota_rules import LIFTED_LABEL
from nodesmith.optimize.api.action import Action, Size
from nodesmith.optimize.kept_sizes import SIZES_ANNOTATION, Kept, kept_sizes, sizes_patch
from nodesmith.optimize.settings import SizingSettings
from nodesmith.sandbox.node.api import NEEDS_MEMORY_ANNOTATION
from tests.optimize.nodes.rig import serving
from tests.support.actions import (
    BIG,
    RESTARTS,
    SMALL,
    UNRESIZABLE,
    App,
    operating,
    uids,
)
from tests.support.rehearsing import eventually
from tests.support.waiting import until_equal

pytestmark = pytest.mark.asyncio(loop_scope="session")

HUNGRY = {NEEDS_MEMORY_ANNOTATION: "200Mi"}
RECREATE = {"strategy": {"type": "Recreate"}}


def cpu(amount):
    return {"cpu": amount, "memory": "256Mi"}


async def has_event(app, reason):
    events = await app.client.list(Event, Scope(app.namespace))
    return [event for event in events if event.reason == reason]


async def is_without_sizes(app):
    return SIZES_ANNOTATION not in (await app.workload()).metadata.annotations


@pytest.mark.parametrize("kind", [kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet])
async def test_pods_shrink_in_place_and_their_successors_follow(sandbox, kind):
    app = await App(sandbox, kind).deploy()
    old = await app.pods()
    async with operating(sandbox):
        await app.resize()
        await app.reaches("Succeeded", "2 of 2 pods in place")
        assert uids(await app.has_pods(["100m"] * 2)) == uids(old)
        assert await app.template() == BIG
        await eventually(lambda: has_event(app, "ResizeSucceeded"))

        await app.client.delete(kinds.Pod, old[0].key)
        assert uids(await app.has_pods(["100m"] * 2)) != uids(old)

        await app.edit_container(resources={"requests": cpu("150m")})
        await app.has_pods(["150m"] * 2)
        await eventually(lambda: is_without_sizes(app))
    await app.remove()


async def test_a_pod_that_fits_nowhere_at_the_templates_size_is_resized_and_scheduled(sandbox):
    app = await App(sandbox).deploy(
        1, requests=cpu("5"), pod={"nodeSelector": {"kubernetes.io/hostname": "a"}}
    )
    async with operating(sandbox):
        await app.resize(cpu("5"), cpu("3500m"))
        await app.reaches("Succeeded")
    await app.edit({"spec": {"replicas": 2}})

    async def is_unschedulable():
        return any(pod.condition("PodScheduled") for pod in await app.pods())

    await eventually(is_unschedulable)
    async with operating(sandbox):
        await app.has_pods(["3500m"] * 2)

    async with operating(sandbox, user_agent="restarted"):
        await app.resize(suffix="-last", mode="Recommend")
        await app.reaches("Recommended", suffix="-last")
    ours = [each for each in sandbox.control_plane.writes() if each.user_agent == "restarted"]
    assert {each.name for each in ours} <= {f"{app.namespace}-last"}
    await app.remove()


async def test_restarts_wait_for_the_budget_and_go_one_at_a_time(sandbox):
    app = await App(sandbox).deploy(3, container={"resizePolicy": RESTARTS})
    await app.protect(minAvailable=3)
    at_once = []
    async with operating(sandbox) as cache:

        def count(change):
            pods = cache.list(kinds.Pod, app.namespace)
            sizes = [(p.spec.containers[0], p.container_status("app")) for p in pods]
            at_once.append(sum(asked.resources != has.resources for asked, has in sizes))

        async with cache.watch(kinds.Pod, handler=count):
            await app.resize()
            await app.reaches("Running", "PodDisruptionBudget web does not allow")
            await app.has_pods(["200m"] * 3)
            await app.protect(minAvailable=2)
            await app.reaches("Succeeded", "in place")
    pods = await app.has_pods(["100m"] * 3)
    assert [pod.container_status("app").restart_count for pod in pods] == [1, 1, 1]
    assert max(at_once) == 1
    await app.remove()


async def test_an_only_pod_that_would_restart_is_replaced_with_no_downtime(sandbox):
    app = await App(sandbox).deploy(1, container={"resizePolicy": RESTARTS})
    async with operating(sandbox), serving(app, 1):
        await app.resize()
        await app.reaches("Succeeded", "would restart, and no other is ready")
    await app.has_pods(["100m"])
    await app.remove()


@pytest.mark.parametrize(
    ("kind", "parts", "after", "message"),
    [
        (kinds.StatefulSet, {"annotations": HUNGRY}, SMALL, "it would stop all pods at once"),
        (kinds.StatefulSet, {}, cpu("9"), "no node has room for the new size"),
        (kinds.Deployment, {"spec": RECREATE}, cpu("9"), "no node has room for the new size"),
    ],
)
async def test_the_last_pod_is_not_replaced_by_one_that_cannot_run(
    sandbox, kind, parts, after, message
):
    app = await App(sandbox, kind).deploy(1, **parts)
    old = await app.pods()
    async with operating(sandbox):
        await app.resize(BIG, after)
        await app.reaches("Failed", message)
    assert uids(await app.has_pods(["200m"])) == uids(old)
    await app.remove()


async def test_a_kept_size_spares_an_only_pod_and_a_workload_that_has_opted_out(sandbox):
    lone, closed, last = await asyncio.gather(
        App(sandbox).deploy(1, container={"resizePolicy": RESTARTS}),
        App(sandbox).deploy(1),
        App(sandbox).deploy(1),
    )
    kept = sizes_patch({"app": Kept(template=Size(requests=BIG), size=Size(requests=SMALL))})
    await closed.edit({"metadata": {"annotations": {"kubeturbo.io/controllable": "false"}}})
    for app in (lone, closed):
        await app.edit(kept)
    async with operating(sandbox):
        await last.edit(kept)
        await last.has_pods(["100m"])
    for app in (lone, closed):
        await app.has_pods(["200m"])
    await asyncio.gather(*(app.remove() for app in (lone, closed, last)))


async def test_a_deferred_resize_falls_back_to_a_rollout(sandbox):
    on_a = {"nodeSelector": {"kubernetes.io/hostname": "a"}}
    await sandbox.kubectl("cordon", "b")
    app = await App(sandbox).deploy(1)
    await sandbox.kubectl("uncordon", "b")
    neighbour = await App(sandbox).deploy(1, requests=cpu("6"), pod=on_a)
    async with operating(sandbox):
        await app.resize(BIG, cpu("4"))
        await app.reaches("Running", "has no room for that size now")
    async with operating(sandbox, patience=0):
        await app.reaches("Succeeded", "by a rollout")
    (pod,) = await app.has_pods(["4"])
    assert pod.spec.node_name == "b"
    assert await app.template() == cpu("4")
    await app.remove()
    await neighbour.remove()


@pytest.mark.parametrize(
    ("parts", "after", "message"),
    [
        (
            {"annotations": {"karpenter.sh/do-not-disrupt": "true"}},
            cpu("9"),
            "can never have that size on its node, and a rollout is not allowed: pod",
        ),
        (
            {"annotations": HUNGRY, "spec": RECREATE},
            SMALL,
            "not ready at that size, and a rollout is not allowed: it would stop all pods",
        ),
    ],
)
async def test_with_no_rollout_to_fall_back_on_it_reverts(sandbox, parts, after, message):
    app = await App(sandbox).deploy(**parts)
    old = await app.pods()
    async with operating(sandbox):
        await app.resize(BIG, after)
        await app.reaches("Failed", message)
    assert uids(await app.has_pods(["200m"] * 2)) == uids(old)
    assert await is_without_sizes(app)
    await app.remove()


@pytest.mark.parametrize("kind", [kinds.Deployment, kinds.StatefulSet])
async def test_a_rollout_that_never_gets_ready_is_taken_back(sandbox, kind):
    app = await App(sandbox, kind).deploy(annotations=HUNGRY)

    async def has_a_starved_successor():
        starved = [pod for pod in await app.pods() if pod.metadata.uid not in old]
        return any(pod.status.phase == "Running" and not pod.is_ready for pod in starved)

    old = uids(await app.pods())
    async with operating(sandbox):
        await app.resize()
        await eventually(has_a_starved_successor)
    await app.edit({"metadata": {"labels": {"theirs": "kept"}}})
    async with operating(sandbox, timeout=0):
        await app.reaches("Failed", "did not become ready in time")
    await app.has_pods(["200m"] * 2)
    assert await app.template() == BIG
    assert (await app.workload()).metadata.labels["theirs"] == "kept"
    await app.remove()


async def test_a_rollout_waits_for_its_budget_and_lifts_the_quota_meanwhile(sandbox):
    strategy = {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}
    app = await App(sandbox).deploy(pod=UNRESIZABLE, spec=strategy)
    hard = {"requests.cpu": "400m", "requests.memory": "10Gi"}
    await app.limit(hard)
    await app.protect(minAvailable=2)
    async with operating(sandbox):
        await app.resize(BIG, cpu("300m"), suffix="-grow")
        await app.reaches("Failed", "no room for 200m more of requests.cpu", suffix="-grow")
        await app.resize()
        await app.reaches("Running", "PodDisruptionBudget web")
        await app.protect(minAvailable=1)
        await app.reaches("Succeeded", "cannot be resized in place")
        await eventually(lambda: has_event(app, "QuotaLifted"))
    await app.has_pods(["100m"] * 2)
    quota = await app.quota()
    assert quota.spec.hard == hard
    assert LIFTED_LABEL not in quota.metadata.labels
    await app.remove()


async def test_pods_grow_past_their_quota_only_if_the_settings_say_so(sandbox):
    app, hard = await App(sandbox).deploy(), {"requests.cpu": "400m"}
    await app.limit(hard)
    old = await app.pods()
    for suffix, lifts, phase, message in (
        ("-unlifted", False, "Failed", "no room for 200m more"),
        ("", True, "Succeeded", "in place; the namespace is now over its quota"),
    ):
        sizing = SizingSettings(exceed_quotas=True, lift_quotas=lifts)
        async with operating(sandbox, sections={"sizing": sizing}):
            await app.resize(BIG, cpu("300m"), suffix=suffix)
            await app.reaches(phase, message, suffix)
    assert uids(await app.has_pods(["300m"] * 2)) == uids(old)
    assert (await app.quota()).spec.hard == hard
    await app.remove()


async def test_a_deleted_action_is_undone_by_the_spec_that_it_started_with(sandbox):
    app = await App(sandbox).deploy()
    async with operating(sandbox, settle=600):
        action = await app.resize()
        await app.has_pods(["100m", "200m"])
        await app.client.patch(Action, action.key, {"spec": {"target": {"name": "other"}}})
        await app.withdraw()
        await eventually(app.is_without_action)
    await app.has_pods(["200m"] * 2)
    await app.remove()


async def test_a_kill_under_a_lowered_limit_reverts(sandbox):
    app = await App(sandbox).deploy(
        1, requests=cpu("1"), container={"resources": {"limits": cpu("1")}}
    )
    async with operating(sandbox, settle=600):
        await app.resize(cpu("1"), SMALL | {"cpu": "600m"}, part="limits")
        (pod,) = await app.has_pods(["600m"])
        patch = {"metadata": {"annotations": {"sandbox.nodesmith.dev/oom-kill": "once"}}}
        await app.client.patch(kinds.Pod, pod.key, patch)
        await app.reaches("Failed", "ran out of memory at that size; undone")
    assert uids(await app.has_pods(["1"])) == uids([pod])
    await app.remove()


async def test_an_edit_of_the_size_meanwhile_wins(sandbox):
    app = await App(sandbox).deploy()
    async with operating(sandbox, settle=600):
        await app.resize()
        await app.has_pods(["100m", "200m"])
        await app.edit_container(resources={"requests": cpu("150m")})
        await app.reaches("Failed", "somebody else changed the size of container app")
    await app.has_pods(["150m"] * 2)
    await app.remove()


async def test_actions_take_turns_and_are_checked_when_theirs_comes(sandbox):
    one, two, three = await asyncio.gather(*(App(sandbox).deploy(1) for _ in range(3)))
    async with operating(sandbox, settle=600, concurrency=1):
        await one.resize()
        await one.reaches("Running")
        await one.resize(cpu("300m"), cpu("150m"), suffix="-stale")
        await one.reaches("Queued", "the same target", suffix="-stale")
        for app in (two, three):
            await app.resize()
            await app.reaches("Queued", "as many Actions are running")
        await until_equal(
            lambda: REGISTRY.get_sample_value("nodesmith_actions", {"phase": "Queued"}), 3
        )
        await two.allow("Recommend")
        await two.reaches("Recommended")
        await one.withdraw()
        await three.reaches("Running")
        await three.withdraw()
        await eventually(three.is_without_action)
        await one.reaches("Failed", "no longer has the size", suffix="-stale")
    for app in (one, two, three):
        await app.has_pods(["200m"])
        await app.remove()


async def test_scaling_is_verified_and_keeps_to_budgets(sandbox):
    app = await App(sandbox).deploy(1)
    await app.allow_scaling()
    async with operating(sandbox):
        await app.scale(1, 3)
        await app.reaches("Succeeded", "from 1 to 3")
        await app.has_pods(["200m"] * 3)
        await app.protect(minAvailable=2)
        await app.limit({"pods": "3"})
    async with operating(sandbox):
        for suffix, before, after, phase, message in (
            ("-stale", 2, 4, "Failed", "it has 3 replicas now"),
            ("-zero", 3, 0, "Recommended", "must be 1 or more"),
            ("-budget", 3, 1, "Failed", "PodDisruptionBudget web needs 2 pods"),
            ("-quota", 3, 4, "Failed", "exceeded quota"),
            ("-down", 3, 2, "Succeeded", "from 3 to 2"),
        ):
            await app.scale(before, after, suffix=suffix)
            await app.reaches(phase, message, suffix=suffix)
    await app.has_pods(["200m"] * 2)
    await app.remove()


async def test_a_scale_up_that_falls_short_keeps_the_pods_that_are_ready(sandbox):
    app = await App(sandbox).deploy(1)
    await app.allow_scaling()
    await app.limit({"pods": "3"})
    async with operating(sandbox):
        await app.scale(1, 5)
        await app.reaches("Failed", "the 3 pods that are ready stay")
    assert (await app.workload()).spec.replicas == 3
    await app.remove()


async def test_an_unreadable_annotation_is_reported_and_left(sandbox):
    app = await App(sandbox).deploy(1)
    await app.edit({"metadata": {"annotations": {SIZES_ANNOTATION: '{"version": 2}'}}})
    async with operating(sandbox):
        (event,) = await eventually(lambda: has_event(app, "SizesUnreadable"))
    assert SIZES_ANNOTATION in event.message
    assert not await is_without_sizes(app)
    await app.remove()


async def approve(sandbox, *arguments):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "nodesmith", "optimize", "approve", *arguments),
        f"--kubeconfig={sandbox.kubeconfig}",
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output, _ = await process.communicate()
    return process.returncode, output.decode()


async def test_a_manual_policy_waits_for_approval_whatever_the_action_claims(sandbox):
    app = await App(sandbox).deploy(1, mode="Manual")
    async with operating(sandbox):
        await app.resize()
        await app.reaches("AwaitingApproval")

        code, output = await approve(sandbox, app.namespace, "misspelt")
        assert (code, "there is no Action 'misspelt'" in output) == (1, True)
        assert not (await app.action()).spec.approved

        code, output = await approve(sandbox, app.namespace, "--wait")
    assert code == 0, output
    assert "app: requests.cpu 200m -> 100m" in output
    assert f"{app.namespace} Succeeded" in output
    assert kept_sizes(await app.workload())["app"].size.requests == SMALL
    await app.remove()


async def test_only_the_spec_that_was_shown_is_approved(sandbox):
    app = App(sandbox)
    shown = await app.resize(mode="Manual")
    await app.client.patch(Action, shown.key, {"spec": {"reason": "another"}})
    with pytest.raises(InputError, match="changed after it was shown"):
        await approval.approve(app.client, shown)
    shown = await app.action()
    assert not shown.spec.approved

    await app.client.patch(Action, shown.key, {"status": {"message": "news"}}, subresource="status")
    await approval.approve(app.client, shown)
    assert (await app.action()).spec.approved
    await app.withdraw()
