"""The operator's side, with the test in the agent's place."""

import itertools

import pytest

from nodesmith.devices.api.node import NodeDevices, NodeDevicesSpec
from nodesmith.devices.controllers import drain
from nodesmith.devices.release import release
from nodesmith.disruption import permissions
from nodesmith.disruption.api import DisruptionLedger
from nodesmith.disruption.cordon import CORDONED_BY, cordon
from nodesmith.disruption.ledger import open_ledger
from nodesmith.fleet.areas import select_areas
from nodesmith.fleet.settings import Settings
from nodesmith.kube.core import Node
from nodesmith.kube.tasks import gather
from nodesmith.runtime.footprint import Departure, Site
from tests.devices.vfs.rig import Fuse
from tests.disruption.world import process
from tests.support.waiting import eventually, until_equal

GRANTED = (True, True, True)


async def test_a_grant_follows_the_drain_and_the_node_is_given_back(rig):
    node = await rig.world.node()
    pod = await rig.world.pod("app", node)
    async with rig.operator():
        await rig.ask(node)
        await until_equal(rig.world.pods, {"app": True})
        assert await rig.standing(node) == (True, True, False)
        await rig.world.remove(pod)
        await until_equal(lambda: rig.standing(node), GRANTED)
        assert (await rig.devices(node)).spec.drained_for == "one"
        await rig.ask(node, None)
        await rig.frees(node)
        assert (await rig.devices(node)).spec == NodeDevicesSpec()


async def test_a_changed_request_gets_its_own_grant(rig):
    node = await rig.world.node()
    async with rig.operator():
        for request in ("one", "two"):
            await rig.ask(node, request)

            async def granted():
                return (await rig.devices(node)).spec.drained_for

            await until_equal(granted, request)
        await rig.ask(node, None)
        await rig.frees(node)


async def test_a_node_that_is_uncordoned_loses_its_grant_until_it_is_drained_again(rig):
    node = await rig.world.node()
    async with rig.operator():
        await rig.ask(node)
        await rig.reaches(node, "Drained")
        await rig.world.pod("late", node)
        await rig.admin.patch(Node, node.key, {"spec": {"unschedulable": None}})
        await until_equal(rig.world.pods, {"late": True})
        assert await rig.standing(node) == (True, True, False)


async def test_a_request_of_an_earlier_node_of_the_name_drains_nothing(rig):
    node = await rig.world.node()
    owner = {"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": "earlier"}
    left = {"metadata": {"ownerReferences": [owner]}, "spec": {"drainedFor": "one"}}
    await rig.admin.patch(NodeDevices, (await rig.ask(node)).key, left)
    async with rig.operator():
        await rig.frees(node)
    assert await rig.world.fresh(node) == node


async def test_a_persons_cordon_stays(rig):
    node = await rig.world.node(unschedulable=True)
    async with rig.operator():
        await rig.ask(node)
        await rig.reaches(node, "Drained")
        await rig.ask(node, None)
        await until_equal(rig.permits, {})
    assert (await rig.world.fresh(node)).spec.unschedulable


async def test_a_drain_that_cannot_finish_is_undone_and_tried_again(rig):
    node = await rig.world.node()
    pod = await rig.world.pod("app", node, app="db")
    await rig.world.budget("db")
    async with rig.operator(drain_timeout=2, retry_interval=3):
        await rig.ask(node)
        assert "PodDisruptionBudget" in (await rig.reaches(node, "Failed")).message
        await rig.frees(node)
        assert await rig.world.pods() == {"app": False}
        await rig.world.remove(pod)
        assert (await rig.reaches(node, "Drained")).failures >= 1
    assert "DrainFailed" in dict(await rig.reasons(node))


async def test_an_agent_that_never_finishes_does_not_keep_its_node_out(rig):
    node = await rig.world.node()
    async with rig.operator(change_timeout=1):
        await rig.ask(node)
        assert "did not change the VFs" in (await rig.reaches(node, "Failed")).message
        await rig.frees(node)


async def _withdraw(rig, node):
    await rig.ask(node, None)


async def _change_then_withdraw(rig, node):
    await rig.ask(node, "two")
    async with rig.operator(controllers=[drain]):
        await eventually(lambda: _is_granted(rig, node, "two"))
    await rig.ask(node, None)


async def _delete_devices(rig, node):
    await rig.world.remove(await rig.devices(node))


async def _delete_node(rig, node):
    await rig.world.remove(node)


async def _finish(rig, node):
    async with rig.operator(controllers=[drain]):
        await until_equal(lambda: rig.standing(node), GRANTED)
    await rig.ask(node, None)


async def _is_granted(rig, node, request="one"):
    return (await rig.devices(node)).spec.drained_for == request


async def _is_safe(rig, node):
    has_permit, is_cordoned, is_granted = await rig.standing(node)
    return has_permit >= is_cordoned >= is_granted


async def _until_killed_or(rig, fuse, is_done):
    async def is_over():
        return fuse.is_blown or await is_done()

    async with rig.operator(fuse, controllers=[drain]):
        await eventually(is_over)


@pytest.mark.parametrize(
    "meanwhile", [_finish, _withdraw, _change_then_withdraw, _delete_devices, _delete_node]
)
async def test_a_kill_at_each_step_towards_the_grant_leaves_nothing_behind(rig, meanwhile):
    for allowed in itertools.count():
        node, fuse = await rig.world.node(f"n{allowed}"), Fuse(allowed)
        await rig.ask(node)
        await _until_killed_or(rig, fuse, lambda node=node: _is_granted(rig, node))
        assert await _is_safe(rig, node)
        await meanwhile(rig, node)
        async with rig.operator(controllers=[drain]):
            await rig.frees(node)
        if not fuse.is_blown:
            break
    assert allowed == 4


@pytest.mark.parametrize("cause", [_withdraw, _delete_devices, _delete_node])
async def test_a_running_operator_lets_go_in_the_middle_of_a_drain(rig, cause):
    node = await rig.world.node()
    await rig.world.pod("app", node)
    async with rig.operator():
        await rig.ask(node)
        await until_equal(rig.world.pods, {"app": True})
        await cause(rig, node)
        await rig.frees(node)


@pytest.mark.parametrize("request_left", [None, "one"])
async def test_a_kill_at_each_step_of_giving_back_leaves_nothing_behind(rig, request_left):
    """Once because the agent is done, and once because its time has run out."""
    for allowed in itertools.count():
        node, fuse = await rig.world.node(f"n{allowed}"), Fuse(allowed)
        await rig.ask(node)
        async with rig.operator(controllers=[drain]):
            await rig.reaches(node, "Drained")
        devices = await rig.ask(node, request_left)
        overdue = {"spec": {"drain": {"until": "2020-01-01T00:00:00Z"}}}
        await rig.admin.patch(type(devices), devices.key, overdue)
        await _until_killed_or(rig, fuse, lambda node=node: rig.is_free(node))
        assert await _is_safe(rig, node)
        async with rig.operator(controllers=[drain]):
            await rig.frees(node)
        if not fuse.is_blown:
            break
    assert allowed >= 3


async def test_another_area_in_the_process_shares_the_ledger(rig):
    ours, theirs, woken = await rig.world.node("a"), await rig.world.node("b"), []
    async with rig.operator() as context, open_ledger(context, woken.append) as other:
        assert await other.acquire(theirs, "machine", "rollout", self_limited=True) == ""
        await rig.ask(ours)
        assert "one at a time" in (await rig.reaches(ours, "Waiting")).message
        assert await rig.is_free(ours)
        await other.release(theirs.name, "machine")
        await rig.reaches(ours, "Drained")
        assert await other.acquire(theirs, "tuning", "reboot") != ""

        # A Machine's deletion takes the permit and the cordon, and we leave both to it.
        assert await other.acquire(ours, "machine", "deletion", take_over=True) == ""
        await cordon(context, ours, "machine")
        await rig.reaches(ours, "Waiting")
        await rig.ask(ours, None)
        await until_equal(lambda: _spec(rig, ours), NodeDevicesSpec())
        assert await rig.permits() == {ours.name: "machine"}
        assert (await rig.world.fresh(ours)).metadata.annotations[CORDONED_BY] == "machine"
        await other.release(ours.name, "machine")
        await eventually(lambda: theirs.name in woken)


async def _spec(rig, node):
    return (await rig.devices(node)).spec


async def test_two_ledgers_on_one_cache_never_both_grant_the_turn(rig):
    nodes = [await rig.world.node(name) for name in "ab"]
    async with (
        process(rig.world.restricted) as context,
        open_ledger(context, print) as first,
        open_ledger(context, print) as second,
    ):
        pairs = list(zip((first, second), nodes, strict=True))
        for _ in range(10):
            refusals = await gather(ledger.acquire(node, "h", "") for ledger, node in pairs)
            assert refusals.count("") == len(await rig.permits()) == 1
            await gather(ledger.release(node.name, "h") for ledger, node in pairs)


async def test_uninstalling_undoes_our_marks_and_nobody_elses(rig):
    ours, theirs = await rig.world.node("a"), await rig.world.node("b")
    async with rig.operator() as context, open_ledger(context, print) as other:
        await rig.ask(ours)
        await rig.reaches(ours, "Drained")
        await other.acquire(theirs, "machine", "rollout", self_limited=True)
        await cordon(context, theirs, "machine")
    for _ in range(2):
        await release(rig.world.namespace, Departure(rig.admin, None, 1, False, print, print))
        assert await rig.is_free(ours)
        assert await rig.permits() == {theirs.name: "machine"}
        assert (await rig.world.fresh(theirs)).spec.unschedulable


def test_devices_alone_installs_what_a_drain_takes():
    [area] = select_areas(["devices"])
    assert DisruptionLedger in [each.kind for each in area.definitions()]
    needs = area.footprint(Settings(), Site("nodesmith", "nodesmith")).permissions
    assert set(permissions.PERMISSIONS) <= set(needs)
