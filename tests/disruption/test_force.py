import pytest

from nodesmith.disruption.drain import Progress
from nodesmith.kube.errors import ApiError
from tests.disruption.draining import Drain
from tests.support.proxy import faulty_proxy, refusal


async def test_force_deletes_pods_then_attachments_and_tells_each_overridden_budget(world):
    node, other = await world.node(), await world.node("other")
    volume = await world.volume("data")
    here, there = await world.attachment(volume, node), await world.attachment(volume, other)
    await world.pod("db", node, app="db", claims=["data"])
    for name in ("web-1", "web-2", "cache-1"):
        await world.pod(name, node, app=name.partition("-")[0])
    budgets = [
        await world.budget("db"),
        await world.budget("web", allowed=1),
        await world.budget("cache", allowed=1),
    ]
    drain = Drain(world, node, force=True, may_override_budgets=True)
    async with faulty_proxy(world.restricted) as proxy, drain.running(proxy.client):
        assert await drain.step() == Progress(True, "drained by force")
        deleted = [seen.path.split("/")[-2] for seen in proxy.requests if seen.method == "DELETE"]
        assert deleted == ["pods"] * 4 + ["volumeattachments"]
    assert await world.pods() == {}
    assert (await world.fresh(here), await world.fresh(there)) == (None, there)
    assert [len(await world.events(budget)) for budget in budgets] == [1, 1, 0]


async def test_force_alone_skips_grace_but_keeps_to_budgets(world):
    node = await world.node()
    attachment = await world.attachment(await world.volume("data"), node)
    await world.pod("free", node)
    await world.pod("db", node, app="db", claims=["data"])
    budget = await world.budget("db")
    async with Drain(world, node, force=True).running() as drain:
        assert not (await drain.step()).done
        assert await world.pods() == {"db": False}
        assert await world.fresh(attachment) == attachment
        await world.set_budget(budget, allowed=1)
        assert (await drain.woken_until("drained")).done
    assert await world.pods() == {}
    assert await world.fresh(attachment) is None


@pytest.mark.parametrize("may_override", [False, True])
async def test_force_ends_a_pod_that_no_kubelet_will(world, may_override):
    node = await world.node()
    await world.pod("stuck", node)
    async with Drain(world, node, may_override_budgets=may_override).running() as drain:
        await drain.step()
        drain.change(force=True)
        assert (await drain.step()).done
    assert await world.pods() == {}


async def test_force_passes_over_a_refusal_but_not_over_an_outage(world):
    node = await world.node()
    await world.pod("guarded", node)
    drain = Drain(world, node, force=True, may_override_budgets=True)
    async with faulty_proxy(world.restricted) as proxy, drain.running(proxy.client):
        proxy.intercept = lambda seen: refusal(503) if seen.method == "DELETE" else None
        with pytest.raises(ApiError):
            await drain.step()
        proxy.intercept = lambda seen: refusal(403) if seen.method == "DELETE" else None
        assert (await drain.step()).done
    assert [event.reason for event in await world.events(node)] == ["ForcedDeletionRefused"]
