"""The pool controllers on a real API server, with the test as the Machine controller."""

import asyncio
import contextlib
from collections import Counter

from nodesmith.kube.cache import open_cache
from nodesmith.kube.client import Client
from nodesmith.kube.core import Event, Node
from nodesmith.kube.errors import ConflictError, NotFoundError
from nodesmith.kube.meta import Key, now
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import background
from nodesmith.machines import names
from nodesmith.machines.api import Machine, MachineDeployment, MachineSet
from nodesmith.machines.clusters import Clusters
from nodesmith.machines.controllers.pool_wiring import run_pools
from nodesmith.machines.settings import MachinesSettings
from nodesmith.runtime import conditions
from nodesmith.runtime.context import open_context
from nodesmith.runtime.live import Live
from tests.support.waiting import eventually, until_equal

LABELS = {"pool": "a"}
HELD = "example.com/held"


def template(machine_class="v1", labels=LABELS, **spec):
    reference = {"kind": "MachineClass", "name": machine_class}
    return {"metadata": {"labels": labels}, "spec": {"class": reference, **spec}}


def rolling(surge, unavailable):
    return {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


class Rig:
    def __init__(self, cluster, client, namespace):
        self.cluster, self.client, self.namespace = cluster, client, namespace
        self.may_act = Live(True)
        self.scope = Scope(namespace)
        self._barriers = 0

    @contextlib.asynccontextmanager
    async def operator(self, client=None, *, has_target=True, **settings):
        async with (
            Client(self.client.credentials, user_agent=self.namespace) as own,
            open_cache(client or own) as cache,
            open_context(client or own, cache, "pools") as context,
        ):
            clusters = Clusters(context, context if has_target else None)
            chosen = MachinesSettings(namespace=self.namespace, **settings)
            async with background(run_pools(clusters, chosen, self.may_act)):
                yield

    async def create(self, kind, name, metadata=None, **spec):
        if kind is not Machine:
            spec = {"selector": {"matchLabels": LABELS}, "template": template(), **spec}
        metadata = {"name": name, "namespace": self.namespace, **(metadata or {})}
        return await self.client.create(kind, {"metadata": metadata, "spec": spec})

    async def get(self, kind, name="pool"):
        return await self.client.get(kind, name, self.namespace)

    async def edit(self, kind, name="pool", metadata=None, **spec):
        key = Key(name, "" if kind is Node else self.namespace)
        return await self.client.patch(kind, key, {"metadata": metadata or {}, "spec": spec})

    async def delete(self, kind, name="pool"):
        await self.client.delete(kind, Key(name, self.namespace))

    async def all(self, kind):
        return await self.client.list(kind, self.scope)

    async def living(self):
        return [machine for machine in await self.all(Machine) if not machine.is_terminating]

    async def machines(self, count):
        """Wait for exactly that many machines that are not terminating."""

        async def check():
            living = await self.living()
            assert len(living) == count
            return [living]

        return (await eventually(check))[0]

    async def until(self, kind, holds, name="pool"):
        async def check():
            found = await (self.client.get(Node, name) if kind is Node else self.get(kind, name))
            assert holds(found), found
            return found

        return await eventually(check)

    async def until_gone(self, kind):
        await until_equal(lambda: self.all(kind), [])

    async def until_sizes(self, **by_class):
        async def sizes():
            found = await self.all(MachineSet)
            assert len(found) == len(by_class), found
            return {it.spec.template.spec.machine_class.name: it.spec.replicas for it in found}

        await until_equal(sizes, by_class)

    async def until_reason(self, aspect, reason, kind=MachineDeployment):
        def holds(found):
            entry = conditions.find(found.status.conditions, aspect)
            return (entry and entry.reason) == reason

        found = await self.until(kind, holds)
        assert conditions.problems(found.status.conditions) == []
        return conditions.find(found.status.conditions, aspect)

    async def until_rolled_out(self, machine_class, count):
        async def census():
            found = await self.all(Machine)
            return Counter((it.spec.machine_class.name, it.phase) for it in found)

        await until_equal(census, {(machine_class, "Running"): count})
        await self.until(MachineDeployment, lambda it: it.status.available_replicas == count)
        await self.until_reason("Progressing", "NewMachineSetAvailable")

    async def event(self, reason):
        async def find():
            return next((it for it in await self.all(Event) if it.reason == reason), None)

        return await eventually(find)

    async def set_phase(self, machine, phase, since=None, **status):
        current = {"phase": phase, "lastUpdateTime": since or now()}
        patch = {"status": {"currentStatus": current, **status}}
        return await self.client.patch(Machine, machine.key, patch, subresource="status")

    async def hold(self, machine, held=True):
        await self.edit(Machine, machine.name, {"finalizers": [HELD] if held else []})

    def node_name(self, machine):
        return f"{self.namespace}-{machine.name}"

    async def join(self, machine):
        """Give the machine a Node, and make it Running."""
        name = self.node_name(machine)
        metadata = {"name": name, "labels": {"rig": self.namespace}}
        await self.client.create(Node, {"metadata": metadata})
        labels = {names.NODE_LABEL: name}
        await self.edit(Machine, machine.name, {"labels": labels}, providerID=f"rig:///{name}")
        await self.set_phase(machine, "Running")

    async def nodes(self):
        return await self.client.list(Node, Scope(label_selector=f"rig={self.namespace}"))

    @contextlib.asynccontextmanager
    async def booting(self, observe=lambda machines: None):
        """Make each new machine Running, and show `observe` every state that they go through."""
        fresh = asyncio.Queue()

        def on_change(change):
            if change.old is None and not change.new.phase:
                fresh.put_nowait(change.new)
            if not change.initial:
                observe(list(cache.list(Machine, self.namespace)))

        async def boot():
            while machine := await fresh.get():
                with contextlib.suppress(NotFoundError, ConflictError):
                    await self.set_phase(machine, "Running")

        async with (
            open_cache(self.client) as cache,
            cache.watch(Machine, self.scope, on_change) as informer,
            background(boot()),
        ):
            await informer.synced()
            yield

    async def settle(self):
        """Wait until the operator has been through what was queued, by giving it one more job."""
        self._barriers += 1
        name = f"barrier-{self._barriers}"
        labels = {"pool": name}
        selector = {"matchLabels": labels}
        for kind in (MachineSet, MachineDeployment):
            spec = {
                "selector": selector,
                "template": template(labels=labels),
                "minReadySeconds": -1,
            }
            await self.create(kind, name, **spec)
            await self.until(kind, lambda it: it.status.conditions, name)
            await self.delete(kind, name)

    def writes(self):
        """The operator's writes, but for Events and those that `settle` caused."""
        return [
            write
            for write in self.cluster.writes()
            if write.user_agent.startswith(self.namespace)
            and write.resource != "events"
            and not write.name.startswith("barrier-")
        ]
