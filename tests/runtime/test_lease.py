import asyncio

import pytest

from nodesmith.kube.core import ConfigMap, Lease
from nodesmith.kube.meta import Key
from nodesmith.kube.scope import Scope
from nodesmith.runtime.lease import Elector, LeaseLostError, LeaseTiming
from nodesmith.runtime.settings import Duration
from tests.support.builders import config_map_body
from tests.support.proxy import faulty_proxy, refusal


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def key(namespace):
    return Key("lock", namespace)


@pytest.fixture
def candidate(client, key, clock):
    return lambda name, via=client: Elector(via, key, name, LeaseTiming(), clock)


async def test_of_many_candidates_exactly_one_wins(candidate):
    candidates = [candidate(f"c{number}") for number in range(8)]
    assert sum(await asyncio.gather(*(each.try_to_lead() for each in candidates))) == 1


async def test_a_lease_that_is_renewed_is_never_taken(candidate, clock):
    leader, rival = candidate("leader"), candidate("rival")
    for clock.now in range(0, 60, 9):
        assert await leader.try_to_lead()
        assert not await rival.try_to_lead()


async def test_a_frozen_leader_stops_writing_before_another_starts(client, candidate, clock, key):
    leader, rival = candidate("leader"), candidate("rival")
    fenced = client.lane(write_guard=leader.check)
    await leader.try_to_lead()
    await rival.try_to_lead()
    clock.now = 9.9
    await fenced.create(ConfigMap, config_map_body("in-time", key.namespace))
    clock.now = 10
    with pytest.raises(LeaseLostError):
        await fenced.create(ConfigMap, config_map_body("late", key.namespace))
    clock.now = 14.9
    assert not await rival.try_to_lead()
    clock.now = 15
    assert await rival.try_to_lead()
    assert not await leader.try_to_lead()
    assert [found.name for found in await client.list(ConfigMap, Scope(key.namespace))] == [
        "in-time"
    ]
    spec = (await client.get(Lease, *key)).spec
    assert (spec.holder_identity, spec.lease_transitions) == ("rival", 1)


async def test_the_holders_own_duration_counts_and_its_clock_does_not(
    client, candidate, clock, key
):
    spec = {
        "holderIdentity": "another operator",
        "leaseDurationSeconds": 137,
        "renewTime": "2001-01-01T00:00:00.000000Z",
    }
    await client.create(Lease, {"metadata": key._asdict(), "spec": spec})
    ours = candidate("ours")
    assert [await ours.try_to_lead() for clock.now in (0, 136, 137)] == [False, False, True]


async def test_a_released_lease_is_free_at_once(candidate):
    leader, rival = candidate("leader"), candidate("rival")
    await leader.try_to_lead()
    await rival.try_to_lead()
    await leader.release()
    with pytest.raises(LeaseLostError):
        leader.check()
    assert await rival.try_to_lead()


async def test_a_former_leader_does_not_release_its_successors_lease(client, candidate, clock, key):
    leader, rival = candidate("leader"), candidate("rival")
    await leader.try_to_lead()
    await rival.try_to_lead()
    clock.now = 15
    await rival.try_to_lead()
    await leader.release()
    assert (await client.get(Lease, *key)).spec.holder_identity == "rival"


async def test_deleting_the_lease_does_not_make_two_leaders(client, candidate, key):
    leader, rival = candidate("leader"), candidate("rival")
    await leader.try_to_lead()
    await rival.try_to_lead()
    await client.delete(Lease, key)
    assert not await rival.try_to_lead()
    assert await leader.try_to_lead()


async def test_one_failed_renewal_does_not_end_the_term(client, candidate):
    async with faulty_proxy(client) as proxy:
        leader = candidate("leader", proxy.client)
        await leader.try_to_lead()
        proxy.answer_next(refusal(500))
        assert not await leader.try_to_lead()
        leader.check()
        assert await leader.try_to_lead()


async def test_holding_ends_when_the_server_hangs(client, key):
    timing = LeaseTiming(
        duration=Duration(seconds=2),
        renew_deadline=Duration(seconds=1),
        retry_period=Duration(seconds=0.1),
    )
    async with faulty_proxy(client) as proxy:
        leader = Elector(proxy.client, key, "leader", timing)
        await leader.acquire()
        proxy.intercept = lambda seen: asyncio.Event().wait()
        await leader.hold()
        with pytest.raises(LeaseLostError):
            leader.check()
