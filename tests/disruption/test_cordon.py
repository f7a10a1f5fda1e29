import pytest

from nodesmith.disruption.cordon import CORDONED_BY, cordon, uncordon, uncordon_patch
from nodesmith.disruption.state import DRAIN_STATE
from nodesmith.kube.core import Node
from nodesmith.kube.errors import ApiError
from tests.disruption.world import process
from tests.support.builders import build
from tests.support.proxy import faulty_proxy
from tests.support.waiting import until_equal


async def state_of(world, node):
    node = await world.fresh(node)
    return node.spec.unschedulable, node.metadata.annotations


async def test_only_the_latest_holder_undoes_a_cordon_and_repeats_write_nothing(world):
    node = await world.node()
    async with faulty_proxy(world.restricted) as proxy, process(proxy.client) as context:
        for holder in ("reboot", "reboot", "machine"):
            assert (await cordon(context, node, holder)).spec.unschedulable
        await uncordon(context, node, "reboot")
        assert await state_of(world, node) == (True, {CORDONED_BY: "machine"})
        for _ in range(2):
            assert not (await uncordon(context, node, "machine")).spec.unschedulable
        assert await state_of(world, node) == (False, {})
        assert sum(seen.method == "PATCH" for seen in proxy.requests) == 3


async def test_a_persons_cordon_stays_even_if_the_cache_has_not_seen_it(world):
    node = await world.node()
    async with faulty_proxy(world.restricted) as proxy, process(proxy.client) as context:
        await until_equal(lambda: proxy.open_watches, 1)
        proxy.stall()
        await world.admin.patch(Node, node.key, {"spec": {"unschedulable": True}})
        await cordon(context, node, "reboot")
        await uncordon(context, node, "reboot")
    assert await state_of(world, node) == (True, {})


async def test_a_namesake_is_not_cordoned(world):
    old = await world.node()
    await world.remove(old)
    new = await world.node()
    async with process(world.restricted) as context:
        with pytest.raises(ApiError):
            await cordon(context, old, "reboot")
    assert await state_of(world, new) == (False, {})


@pytest.mark.parametrize(
    ("annotations", "unschedulable", "opens"),
    [
        ((CORDONED_BY, DRAIN_STATE), True, True),
        ((CORDONED_BY,), False, False),
        ((DRAIN_STATE,), True, False),
    ],
)
def test_the_uncordon_patch_removes_what_is_ours(annotations, unschedulable, opens):
    metadata = {"annotations": dict.fromkeys([*annotations, "theirs"], "x")}
    node = build(Node, {"metadata": metadata, "spec": {"unschedulable": unschedulable}})
    assert uncordon_patch(node) == {
        "metadata": {"annotations": dict.fromkeys(annotations)},
        **({"spec": {"unschedulable": None}} if opens else {}),
    }


def test_the_uncordon_patch_of_a_strangers_cordon_is_empty():
    assert uncordon_patch(build(Node, {"metadata": {}, "spec": {"unschedulable": True}})) == {}
