"""Lost replies, stale caches, refusals and crashes."""

import asyncio
import itertools
from typing import ClassVar

import pytest

from nodesmith.kube.cache import open_cache
from nodesmith.kube.client import Client
from nodesmith.kube.core import ConfigMap
from nodesmith.kube.errors import ConflictError, TransportError
from nodesmith.kube.meta import Object
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import background
from nodesmith.machines.api import Machine, MachineDeployment, MachineSet
from nodesmith.machines.controllers.pool_writer import ConfirmingWriter
from nodesmith.runtime.context import open_context
from tests.machines.pools.rig import template
from tests.machines.pools.test_in_place import begin, selected, update
from tests.support.proxy import faulty_proxy, refusal
from tests.support.waiting import eventually


def created(rig, resource):
    return [
        it for it in rig.writes() if (it.verb, it.resource, it.code) == ("create", resource, 201)
    ]


async def test_lost_replies_duplicate_nothing_even_if_the_watches_say_nothing(rig, monkeypatch):
    lost = []
    async with faulty_proxy(rig.client) as proxy:
        send = proxy.client.request

        async def lose_creations(method, path, **options):
            answer = await send(method, path, **options)
            if method == "POST" and not path.endswith("/events"):
                lost.append(path.rpartition("/")[2])
                raise TransportError("no answer")
            return answer

        monkeypatch.setattr(proxy.client, "request", lose_creations)
        rig.may_act.set(False)
        await rig.create(MachineDeployment, "pool", replicas=4)
        async with rig.operator(proxy.client):
            await rig.until(MachineDeployment, lambda it: it.status.conditions)
            await eventually(lambda: proxy.open_watches == 4)
            proxy.stall()
            rig.may_act.set(True)
            await rig.until(MachineDeployment, lambda it: it.status.replicas == 4)
            await rig.until_reason("ReplicaFailure", None)
    assert lost == ["machinesets"] + ["machines"] * 4
    assert len(await rig.all(Machine)) == 4


async def test_refused_creations_are_reported_and_tried_one_at_a_time(rig):
    refused = {"machinesets", "machines"}
    async with faulty_proxy(rig.client) as proxy, rig.operator(proxy.client):
        proxy.intercept = lambda seen: (
            refusal(403) if seen.method == "POST" and seen.path.split("/")[-1] in refused else None
        )
        await rig.create(MachineDeployment, "pool", replicas=50)
        await rig.until_reason("Progressing", "MachineSetCreateError")
        refused.remove("machinesets")
        failure = await rig.until_reason("ReplicaFailure", "FailedCreate")
        assert "refused by the proxy" in failure.message
        await rig.event("FailedCreate")
        assert (
            sum(it.method == "POST" and it.path.endswith("/machines") for it in proxy.requests) < 20
        )
        refused.clear()
        await rig.machines(50)
        await rig.until_reason("ReplicaFailure", None)


async def test_a_set_of_the_same_name_is_left_to_its_owner(rig):
    async with rig.operator():
        await rig.create(MachineDeployment, "pool")
        (first,) = await eventually(lambda: rig.all(MachineSet))
        await rig.edit(MachineSet, first.name, {"labels": {"pool": "elsewhere"}})
        await rig.until(MachineDeployment, lambda it: it.status.collision_count == 1)
        await rig.settle()
    assert sorted(len(it.metadata.owner_references) for it in await rig.all(MachineSet)) == [0, 1]


class Counts(Object):
    """A ConfigMap, which cannot be read once it has data."""

    resource: ClassVar = ConfigMap.resource
    data: dict[str, int] = {}


async def test_doubt_about_an_unreadable_object_holds_nothing_up(client, namespace):
    async with (
        open_cache(client) as cache,
        cache.watch(Counts, Scope(namespace)) as informer,
        open_context(client, cache, "pools") as context,
    ):
        await informer.synced()
        writer = ConfirmingWriter(context)
        good = await writer.create(Counts, {"metadata": {"name": "a", "namespace": namespace}})
        await client.patch(ConfigMap, good.key, {"data": {"a": "text"}})
        with pytest.raises(ConflictError):
            await writer.patch(good, {"data": None}, if_unchanged=True)
        await writer.confirm()
        assert cache.get(Counts, *good.key) == good


async def crash_after_each_write(rig):
    """Run operators that die as soon as one write has reached the server."""
    while True:
        async with Client(rig.client.credentials, user_agent=rig.namespace) as client:
            await _until_first_write(rig, client)


async def _until_first_write(rig, client):
    send, writes, died = client.request, itertools.count(), asyncio.Event()

    async def request(method, path, **options):
        if method == "GET" or "/events" in path:
            return await send(method, path, **options)
        if next(writes) == 0:
            try:
                await send(method, path, **options)
            finally:
                died.set()
        raise TransportError("the operator is dead")

    client.request = request
    async with rig.operator(client):
        await died.wait()


async def test_a_crash_after_every_write_of_a_rollout_and_a_deletion_loses_nothing(rig):
    seen = []
    async with background(crash_after_each_write(rig)), rig.booting(seen.append):
        await rig.create(MachineDeployment, "pool", replicas=2)
        await rig.until_rolled_out("v1", 2)
        seen.clear()
        await rig.edit(MachineDeployment, template=template("v2"))
        await rig.until_rolled_out("v2", 2)
        assert max(map(len, seen)) == 3
        assert min(sum(it.phase == "Running" for it in state) for state in seen) == 2
        await rig.delete(MachineDeployment)
        await rig.until_gone(MachineDeployment)
    assert (len(created(rig, "machinesets")), len(created(rig, "machines"))) == (2, 4)
    assert await rig.all(Machine) == await rig.all(MachineSet) == []


async def test_a_crash_after_every_write_of_an_update_in_place_replaces_no_machine(rig):
    async with background(crash_after_each_write(rig)):
        machines = await begin(rig, 2)
        for _ in machines:
            (machine,) = await eventually(lambda: selected(rig))
            await update(rig, machine)
            await rig.set_phase(machine, "Running")
        await rig.until_sizes(v1=0, v2=2)
        await rig.until_reason("Progressing", "NewMachineSetAvailable")
    assert len(created(rig, "machines")) == len(await rig.living()) == 2
