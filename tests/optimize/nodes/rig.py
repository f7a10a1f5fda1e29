"""Pools of stand-in machine APIs, an operator that can be killed, and a witness of downtime."""

import asyncio
import contextlib
import itertools
import secrets
from types import SimpleNamespace

from nodesmith.disruption.api import LEDGER_NAME, DisruptionLedger
from nodesmith.disruption.cordon import holder_of_cordon
from nodesmith.kube import core
from nodesmith.kube.cache import open_cache
from nodesmith.kube.meta import controller_reference, to_json
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import background, forever, race
from nodesmith.optimize.actions.clones import CLONE_LABEL
from nodesmith.optimize.actions.quota_rules import LIFTED_LABEL, ResourceQuota
from nodesmith.optimize.api.action import Action
from nodesmith.optimize.controllers import action, inherited, leaks
from nodesmith.optimize.kinds import Pod
from nodesmith.optimize.pools.kinds import RETIRED_BY
from nodesmith.optimize.pools.resizing import signers
from nodesmith.optimize.settings import ConsolidationSettings, MoveSettings, SizingSettings
from nodesmith.optimize.workloads import target_of
from nodesmith.runtime.settings import Duration
from tests.support.actions import CONTROLLERS, HOME, operating
from tests.support.builders import schemaless_crd
from tests.support.rehearsing import eventually


def operator(sandbox, fate=None, *, mode="Automatic", also=(), moves=None, sizing=None, **options):
    sections = {
        "consolidation": ConsolidationSettings(mode=mode, cool_down=Duration()),
        "moves": moves or MoveSettings(),
        "sizing": sizing or SizingSettings(),
    }
    options.setdefault("controllers", (*CONTROLLERS, leaks, inherited, *also))
    return operating(sandbox, fate, sections=sections, **options)


async def kill_after_each_write(sandbox, is_over, meddle, also=(), **options):
    """Start the controllers afresh until `is_over`, and return how often. Only watches last."""
    fate, given = Fate(), asyncio.get_running_loop().create_future()

    async def capture(shared):
        given.set_result(shared)
        await forever()

    async def has_died():
        return await is_over() or not fate.left

    async with operator(sandbox, fate, controllers=[SimpleNamespace(run=capture)], **options):
        shared = await given
        for lives in itertools.count(1):
            fate.left = 1
            async with background(race(*(it.run(shared) for it in (action, leaks, *also)))):
                await eventually(has_died)
            await meddle(f"edit-{lives}")
            if await is_over():
                break
    return lives


class Fate:
    """The operator is dead once it has made so many writes, besides those of messages."""

    def __init__(self, left=-1):
        self.left = left

    def is_dead(self, path):
        return self.left == 0

    def survives(self, path, body):
        self.left -= self.left > 0 and body.get("status", {}).keys() != {"message"}
        return self.left != 0


class DiesAt(Fate):
    """The operator is dead once it has recorded this step."""

    def __init__(self, step):
        super().__init__()
        self.step = step

    def survives(self, path, body):
        if (body.get("status", {}).get("journal") or {}).get("step") == self.step:
            self.left = 0
        return self.left != 0


async def revive(sandbox, fate):
    """A new process lists first, and so knows what happened while the old one was dead."""
    await sandbox.catch_up()
    fate.left = -1


async def serve(client, *kinds):
    for kind in kinds:
        if not await client.find(core.CustomResourceDefinition, str(kind.resource)):
            await client.create(core.CustomResourceDefinition, schemaless_crd(kind.resource))

    async def is_served():
        return [await client.list(kind) for kind in kinds]

    await eventually(is_served)


class Pool:
    """The test plays its controller, with `shrink` and `grow`."""

    def __init__(self, sandbox, api):
        self.sandbox, self.client, self.api = sandbox, sandbox.client, api
        self.name, self.nodes = f"pool-{secrets.token_hex(3)}", []
        self.pod = {"nodeSelector": {"pool": self.name}}

    async def make(self, size, **bounds):
        marks = {f"{self.api.bounds_prefix}{end}-size": str(n) for end, n in bounds.items()}
        self._groups = []
        for kind in reversed(self.api.groups):
            body = {"metadata": self._metadata(self.name, marks), "spec": {"replicas": size}}
            self._groups.append(await self.client.create(kind, body))
        for _ in range(size):
            await self.grow()
        return self

    def _metadata(self, name, annotations):
        owners = [to_json(controller_reference(each)) for each in self._groups[-1:]]
        return {
            "name": name,
            "namespace": "default",
            "labels": {"pool": self.name},
            "annotations": annotations,
            "ownerReferences": owners,
        }

    async def grow(self):
        name = f"{self.name}-{len(self.nodes)}"
        await self.sandbox.add_node(name, {"pool": self.name})
        self.nodes.append(name)
        machine = await self.client.create(self.api.machine, {"metadata": self._metadata(name, {})})
        status = {"nodeRef": {"uid": (await self.node(name)).metadata.uid}}
        await self.client.patch(
            type(machine), machine.key, {"status": status}, subresource="status"
        )

    async def shrink(self):
        """Delete a surplus machine, a marked one first, and return its name."""
        group, machines = await self.group(), await self.machines()
        if len(machines) <= group.spec.replicas:
            return None
        doomed = max(machines, key=lambda it: self.api.delete_marks[0] in it.metadata.annotations)
        await self.client.delete(type(doomed), doomed.key)
        await self.sandbox.remove_node(doomed.name)
        self.nodes.remove(doomed.name)
        return doomed.name

    async def group(self):
        return await self.client.get(type(self._groups[0]), *self._groups[0].key)

    async def machines(self):
        return await self.client.list(self.api.machine, Scope(label_selector=f"pool={self.name}"))

    async def node(self, name):
        return await self.client.get(core.Node, name)

    async def is_clean(self, replicas):
        group = await self.group()
        assert (group.spec.replicas, signers(group)) == (replicas, [])
        for machine in await self.machines():
            assert not {RETIRED_BY, *self.api.delete_marks} & machine.metadata.annotations.keys()
        return await is_clean(self.client)

    async def remove(self):
        for name in self.nodes:
            await self.sandbox.remove_node(name)


async def is_clean(client):
    for node in await client.list(core.Node):
        assert (node.spec.unschedulable, holder_of_cordon(node), node.spec.taints) == (
            False,
            "",
            (),
        )
    ledger = await client.find(DisruptionLedger, LEDGER_NAME)
    assert not (ledger and ledger.spec.permits)
    clones = await client.list(Pod, Scope(label_selector=CLONE_LABEL))
    assert [pod.name for pod in clones if not pod.is_terminating] == []
    assert await client.list(ResourceQuota, Scope(label_selector=LIFTED_LABEL)) == []
    return True


async def propose(app, type_, subject, **fields):
    return await app._propose(type_, target=to_json(target_of(subject)), **fields)


async def move(app, **fields):
    """Propose to move the app's one pod to the other of the sandbox's own nodes."""
    [pod] = await app.pods()
    to = "b" if pod.spec.node_name == "a" else "a"
    await propose(
        app, "Move", pod, moves=[{"namespace": app.namespace, "pod": pod.name, "to": to}], **fields
    )
    return to


async def has_ended(app):
    action = await app.action()
    return action is None or (action.status.finished_at and not action.metadata.finalizers)


async def lose(app):
    """Remove the Action so that nothing can undo it."""
    action = await app.action()
    await app.client.delete(Action, action.key)
    if await app.action():
        await app.client.patch(Action, action.key, {"metadata": {"finalizers": None}})


async def actions(client, type_):
    found = await client.list(Action, Scope(HOME))
    return [each for each in found if each.spec.type == type_ and each.metadata.labels]


@contextlib.asynccontextmanager
async def serving(app, least):
    """Fail if fewer of the app's pods are ready at any moment of the block."""
    ready, counts = set(), []

    def on_pod(change):
        pod = change.new
        serves = pod and pod.is_ready and not pod.is_terminating and pod.metadata.labels.get("app")
        (ready.add if serves else ready.discard)(change.latest.name)
        if not change.initial:
            counts.append(len(ready))

    async with (
        open_cache(app.client) as cache,
        cache.watch_all(Scope(app.namespace), {Pod: on_pod}),
    ):
        yield
    assert min(counts, default=least) >= least
