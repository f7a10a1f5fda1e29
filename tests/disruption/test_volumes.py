import pytest

from nodesmith.disruption.state import read_state
from nodesmith.kube.errors import ApiError
from tests.disruption.draining import Drain
from tests.support.proxy import faulty_proxy, refusal


@pytest.fixture
async def node(world):
    return await world.set_attached(await world.node(), "disk-1", "disk-10")


async def test_pods_with_volumes_move_singly_and_a_successor_goes_on_waiting(world, node):
    other = await world.node("other")
    volumes = [await world.volume(name) for name in ("disk-1", "disk-10")]
    await world.attachment(volumes[0], node)
    await world.pod("a-low", node, claims=["disk-10"])
    high = await world.pod(
        "z-high", node, claims=["disk-1"], priorityClassName="system-cluster-critical"
    )
    await world.pod("plain", node)
    only_high = {"a-low": False, "plain": True}
    drain = Drain(world, node)
    async with drain.running():
        assert (await drain.step()).message.endswith(f"pod {high.key} to detach")
    assert await world.pods() == only_high | {"z-high": True}
    await world.remove(high)

    async with drain.running():
        assert (await drain.step()).message.endswith(f"pod {high.key} to detach")
        await world.set_attached(node, "disk-10")
        await drain.woken_until("to attach to another node")
        assert await world.pods() == only_high
        await world.attachment(volumes[0], other)
        await drain.woken_until("a-low to detach")
    assert await world.pods() == {"a-low": True, "plain": True}


async def test_waiting_for_volumes_ends_at_the_timeouts(world, node):
    for name in ("disk-1", "disk-10"):
        await world.volume(name)
    first = await world.pod("a", node, claims=["disk-1"])
    second = await world.pod("b", node, claims=["disk-10"])
    async with Drain(world, node).running() as drain:
        await drain.step()
        await world.remove(first)
        assert "/a to detach" in (await drain.step(after=149)).message
        assert "/b to detach" in (await drain.step(after=1)).message

        await world.remove(second)
        await world.set_attached(node, "disk-1")
        await drain.woken_until(f"pods left: 0; waiting for the volumes of pod {second.key} to att")
        assert not (await drain.step(after=89)).done
        assert (await drain.step(after=1)).done
    (event,) = await world.events(node)
    assert event.reason == "VolumeNotDetached"
    assert f"{world.namespace}-disk-1" in event.message


async def test_shared_foreign_and_missing_volumes_are_not_awaited(world, node):
    await world.volume("disk-1")
    await world.volume("disk-10", driver="nfs.example.com")
    claims = {"a": "disk-1", "b": "disk-1", "c": "disk-10", "d": "missing"}
    for name, claim in claims.items():
        await world.pod(name, node, claims=[claim])
    async with Drain(world, node).running() as drain:
        assert (await drain.step()).message == "pods left: 4"
    assert await world.pods() == dict.fromkeys(claims, True)


async def test_a_refused_pod_lets_the_next_one_go(world, node):
    for pod, name in [("a", "disk-1"), ("b", "disk-10")]:
        await world.volume(name)
        await world.pod(pod, node, app=pod, claims=[name])
    await world.budget("a")
    async with Drain(world, node).running() as drain:
        assert "/b to detach" in (await drain.step()).message
    assert await world.pods() == {"a": False, "b": True}


async def test_volumes_are_on_record_before_their_pod_is_evicted(world, node):
    await world.volume("disk-1")
    pod = await world.pod("db", node, claims=["disk-1"])
    drain = Drain(world, node)

    def die_at_the_eviction(seen):
        if seen.path.endswith("/eviction"):
            proxy.intercept = lambda seen: refusal(503)
            return refusal(503)
        return None

    async with faulty_proxy(world.restricted) as proxy, drain.running(proxy.client):
        proxy.intercept = die_at_the_eviction
        with pytest.raises(ApiError):
            await drain.step()
    assert read_state(await world.fresh(node)).move.uid == pod.uid
    async with drain.running():
        assert "to detach" in (await drain.step()).message
    assert await world.pods() == {"db": True}


async def test_a_volume_that_cannot_be_read_holds_its_pod(world, node):
    await world.volume("disk-1")
    await world.pod("db", node, claims=["disk-1"])
    async with (
        faulty_proxy(world.restricted) as proxy,
        Drain(world, node).running(proxy.client) as drain,
    ):
        proxy.intercept = lambda seen: refusal(500) if "/persistentvolumes/" in seen.path else None
        with pytest.raises(ApiError):
            await drain.step()
    assert await world.pods() == {"db": False}
