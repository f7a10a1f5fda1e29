"""Removing and adding nodes, in stand-ins for OpenShift's machine API and Cluster API."""

import itertools

import pytest

from nodesmith.kube import core
from nodesmith.kube.meta import Key
from nodesmith.optimize.controllers import consolidation
from nodesmith.optimize.pools.fence import FENCE
from nodesmith.optimize.pools.kinds import CLUSTER_API, OPENSHIFT
from nodesmith.optimize.release import release
from nodesmith.optimize.settings import OptimizeSettings
from nodesmith.runtime.footprint import Departure
from tests.optimize.nodes.rig import (
    DiesAt,
    Fate,
    Pool,
    actions,
    has_ended,
    kill_after_each_write,
    lose,
    operator,
    propose,
    revive,
    serving,
)
from tests.support.actions import App
from tests.support.rehearsing import eventually

# Some tests run an Action once for each of its writes.
pytestmark = [pytest.mark.asyncio(loop_scope="session"), pytest.mark.timeout(600)]


async def remove_its_node(app, pool):
    node = await pool.node((await app.pods())[0].spec.node_name)
    await propose(app, "RemoveNode", node)
    return node.name


async def clear(pool, app):
    await app.remove()
    await pool.remove()


async def test_pods_are_packed_down_to_the_pools_minimum_but_only_when_allowed(sandbox):
    pool = await Pool(sandbox, CLUSTER_API).make(4, min=2)
    app = await App(sandbox).deploy(4, pod=pool.pod)
    await app.protect(maxUnavailable=1)

    async def phases():
        found = await actions(app.client, "RemoveNode")
        return [it.status.phase for it in found if it.spec.target.name.startswith(pool.name)]

    async def are(wanted):
        await pool.shrink()
        assert await phases() == wanted
        return True

    before = await app.pods()
    async with operator(sandbox, mode="Recommend", also=[consolidation]):
        await eventually(lambda: are(["Recommended"] * 2))
    assert await app.pods() == before
    await pool.is_clean(4)

    async with operator(sandbox, also=[consolidation]), serving(app, 3):
        await eventually(lambda: are(["Succeeded"] * 2))
    await pool.is_clean(2)
    assert {pod.spec.node_name for pod in await app.has_pods(["200m"] * 4)} <= set(pool.nodes)
    # No pod went to a node that was freed later.
    writes = sandbox.control_plane.writes()
    evicted = {
        w.name for w in writes if w.subresource == "eviction" and w.namespace == app.namespace
    }
    assert evicted == {pod.name for pod in before if pod.spec.node_name not in pool.nodes}
    await clear(pool, app)


async def test_killed_after_each_write_exactly_the_chosen_machine_goes(sandbox):
    pool = await Pool(sandbox, OPENSHIFT).make(3)
    app = await App(sandbox).deploy(1, pod=pool.pod)
    chosen, gone, fenced = await remove_its_node(app, pool), [], set()

    async def is_over():
        gone.append(await pool.shrink())
        return await has_ended(app)

    async def meddle(mark):
        for name in pool.nodes:
            node = await app.client.patch(
                core.Node, Key(name), {"metadata": {"labels": {mark: ""}}}
            )
            fenced.update(taint.key for taint in node.spec.taints)

    async with serving(app, 1):
        lives = await kill_after_each_write(sandbox, is_over, meddle)
    await app.reaches("Succeeded")
    assert (list(filter(None, gone)), fenced) == ([chosen], {FENCE})
    await pool.is_clean(2)
    labels = (await pool.node(pool.nodes[0])).metadata.labels
    assert lives == sum(label.startswith("edit-") for label in labels) > 15
    await clear(pool, app)


async def test_deleted_at_any_step_the_node_and_its_pool_are_given_back(sandbox):
    pool, fate = await Pool(sandbox, OPENSHIFT).make(3), Fate()
    app = await App(sandbox).deploy(1, pod=pool.pod)

    async def is_over():
        status = (await app.action()).status
        return not fate.left or status.finished_at or "to delete machine" in status.message

    async with operator(sandbox, fate), serving(app, 1):
        for writes in itertools.count(3):
            fate.left = writes
            await remove_its_node(app, pool)
            await eventually(is_over)
            was_last = (await pool.group()).spec.replicas == 2
            await app.withdraw()
            await revive(sandbox, fate)
            await eventually(app.is_without_action)
            await pool.is_clean(3)
            await app.has_pods(["200m"])
            assert writes < 60
            if was_last:
                break
    assert writes > 12
    await clear(pool, app)


async def test_a_drain_that_cannot_finish_is_undone_however_it_ends(sandbox):
    pool = await Pool(sandbox, CLUSTER_API).make(3)
    app = await App(sandbox).deploy(1, pod=pool.pod)
    await app.protect(minAvailable=2)
    [original] = await app.pods()

    async def get_stuck():
        async with operator(sandbox):
            name = await remove_its_node(app, pool)
            await app.reaches("Running", "PodDisruptionBudget does not allow")
        assert (await pool.node(name)).spec.unschedulable
        assert len(await app.pods()) == 2

    await get_stuck()
    async with operator(sandbox, timeout=0):
        await app.reaches("Failed", "PodDisruptionBudget does not allow")
    await pool.is_clean(3)
    await app.withdraw()

    await get_stuck()
    async with operator(sandbox, mode="Recommend"):
        await app.reaches("Failed", "its mode is now Recommend")
    await pool.is_clean(3)
    await app.withdraw()

    await get_stuck()
    await sandbox.kubectl("uncordon", original.spec.node_name)
    async with operator(sandbox):
        await app.reaches("Failed", "somebody has uncordoned")
    await pool.is_clean(3)
    await app.withdraw()

    await get_stuck()
    await lose(app)
    async with operator(sandbox):
        await eventually(lambda: pool.is_clean(3))

    await get_stuck()
    await release(OptimizeSettings(), Departure(app.client, None, 1, False, print, print))
    await pool.is_clean(3)
    await app.withdraw()
    assert await app.is_without_action()
    assert [pod.name for pod in await app.pods()] == [original.name]
    await clear(pool, app)


@pytest.mark.parametrize(
    ("step", "change", "why"),
    [
        ("draining", "pod", "has no controller"),
        ("retiring", "pod", "has come to the node"),
        ("retiring", "mode", "its mode is now Recommend"),
    ],
)
async def test_what_changed_while_no_operator_ran_is_heeded(sandbox, step, change, why):
    pool, app = await Pool(sandbox, OPENSHIFT).make(2), await App(sandbox).deploy(0)
    await propose(app, "RemoveNode", await pool.node(pool.nodes[0]))
    fate = DiesAt(step)
    async with operator(sandbox, fate):
        await eventually(lambda: not fate.left)
    if change == "pod":
        spec = {"nodeName": pool.nodes[0], "containers": [{"name": "app", "image": "app"}]}
        await app.add("v1", "Pod", spec)
    async with operator(sandbox, mode="Recommend" if change == "mode" else "Automatic"):
        await app.reaches("Failed", why)
    await pool.is_clean(2)
    assert len(await app.pods()) == (change == "pod")
    await sandbox.kubectl("delete", "pods", "--all", "-n", app.namespace)
    await clear(pool, app)


async def test_a_node_that_is_needed_is_not_touched(sandbox):
    pool = await Pool(sandbox, OPENSHIFT).make(2)
    app = await App(sandbox).deploy(2, requests={"cpu": "5"}, pod=pool.pod)
    before = await app.pods()
    async with operator(sandbox):
        await remove_its_node(app, pool)
        await app.reaches("Failed", "no room for more cpu")
    assert await app.pods() == before
    await pool.is_clean(2)
    await clear(pool, app)


async def test_a_pool_grows_once_and_within_its_bounds_however_often_it_is_killed(sandbox):
    pool = await Pool(sandbox, CLUSTER_API).make(1, max=2)
    app = await App(sandbox).deploy(1, requests={"cpu": "5"}, pod=pool.pod)
    await app.edit({"spec": {"replicas": 3}})

    async def is_pending():
        return sum(pod.is_unschedulable for pod in await app.pods()) == 2

    async def state():
        found = await actions(app.client, "AddNode")
        return [(it.status.phase, it.status.message) for it in found]

    await eventually(is_pending)
    waiting = [("Running", f"MachineDeployment default/{pool.name} has 1 of 2 nodes ready")]

    async def is_waiting():
        return await state() == waiting

    async def meddle(mark):
        group = await pool.group()
        await app.client.patch(type(group), group.key, {"metadata": {"labels": {mark: ""}}})

    await kill_after_each_write(sandbox, is_waiting, meddle, also=[consolidation])
    await pool.grow()

    async def has_grown():
        return [phase for phase, _ in await state()] == ["Succeeded"]

    async with operator(sandbox):
        await eventually(has_grown)
    await pool.is_clean(2)
    await clear(pool, app)
