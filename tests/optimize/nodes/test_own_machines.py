"""The optimizer is killed at each step of scaling a pool that the real machine controllers run."""

import contextlib
import itertools
import secrets

import pytest
import pytest_asyncio

from nodesmith.kube import core
from nodesmith.kube.cache import open_cache
from nodesmith.kube.client import Client
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.meta import Key
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import background
from nodesmith.machines import names
from nodesmith.machines.api import Machine, MachineClass, MachineDeployment
from nodesmith.machines.area import machines_area
from nodesmith.machines.settings import MachinesSettings
from nodesmith.optimize.pools.resizing import SCALED_BY
from nodesmith.optimize.pools.survey import pools
from nodesmith.optimize.settings import ConsolidationSettings
from nodesmith.runtime.context import open_context
from nodesmith.sandbox.sandbox import CLOUD_SECRET
from tests.optimize.nodes.rig import (
    Fate,
    has_ended,
    is_clean,
    kill_after_each_write,
    lose,
    operator,
    propose,
    revive,
    serving,
)
from tests.support.actions import App, WatchedSandbox
from tests.support.rehearsing import eventually

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.timeout(600)]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def sandbox(tmp_path_factory, binaries):
    directory = tmp_path_factory.mktemp("sandbox")
    async with (
        WatchedSandbox(directory, ["machines", "optimize"]) as sandbox,
        sandbox.watched(Machine),
    ):
        metadata = {"name": "small", "namespace": sandbox.namespace}
        fields = {"provider": "Sandbox", "providerSpec": {}, "secretRef": {"name": CLOUD_SECRET}}
        await sandbox.client.create(MachineClass, {"metadata": metadata, **fields})
        with sandbox.reported():
            yield sandbox


@contextlib.asynccontextmanager
async def machine_controllers(sandbox):
    area = machines_area(MachinesSettings(), sandbox.namespace)
    async with (
        Client(await load_credentials(sandbox.operator_kubeconfig)) as client,
        open_cache(client) as cache,
        open_context(client, cache, "machines") as context,
        background(area.run(context)),
    ):
        yield


class OwnPool:
    def __init__(self, sandbox):
        self.sandbox, self.client = sandbox, sandbox.client
        self.key = Key(f"pool-{secrets.token_hex(3)}", sandbox.namespace)
        self.labels = {"pool": self.key.name}
        self._earlier_vms = len(sandbox.cloud.history)

    async def make(self, size):
        machine = {"class": {"kind": "MachineClass", "name": "small"}}
        spec = {
            "replicas": size,
            "selector": {"matchLabels": self.labels},
            "template": {"metadata": {"labels": self.labels}, "spec": machine},
        }
        await self.client.create(MachineDeployment, {"metadata": self.key._asdict(), "spec": spec})
        return await self.settled(size)

    @property
    def vms_made(self):
        return len(self.sandbox.cloud.history) - self._earlier_vms

    async def group(self):
        return await self.client.get(MachineDeployment, *self.key)

    async def size(self):
        return (await self.group()).spec.replicas

    async def edit(self, **patch):
        await self.client.patch(MachineDeployment, self.key, patch)

    async def meddle(self, mark):
        await self.edit(metadata={"labels": {mark: ""}})

    async def edits(self):
        return sum(label.startswith("edit-") for label in (await self.group()).metadata.labels)

    async def has_machines(self, size):
        machines = await self.client.list(Machine, Scope(self.key.namespace))
        assert [(it.phase, it.is_terminating) for it in machines] == [("Running", False)] * size
        nodes = sorted(node.name for node in await self.client.list(core.Node))
        assert nodes == sorted(machine.node_name for machine in machines)
        assert len(self.sandbox.cloud.vms) == size
        return [machines]

    async def settled(self, size):
        """Return the nodes' names, once all is at this size and bears no mark."""

        async def check():
            [machines], group = await self.has_machines(size), await self.group()
            assert group.spec.replicas == size
            assert not {SCALED_BY, names.TRIGGER_DELETION} & group.metadata.annotations.keys()
            assert not any(names.MARKED_FOR_DELETION in it.metadata.annotations for it in machines)
            await is_clean(self.client)
            return [{machine.node_name for machine in machines}]

        return (await eventually(check))[0]

    async def remove_node(self, app, name):
        await propose(app, "RemoveNode", await self.client.get(core.Node, name))

    async def add_node(self, app):
        group = await self.group()
        replicas = {"before": group.spec.replicas, "after": group.spec.replicas + 1}
        await propose(app, "AddNode", group, replicas=replicas)


@pytest_asyncio.fixture(loop_scope="module")
async def pool(sandbox):
    pool = OwnPool(sandbox)
    yield pool
    await sandbox.client.delete(MachineDeployment, pool.key)
    async with machine_controllers(sandbox):
        await eventually(lambda: pool.has_machines(0))


async def test_killed_after_each_write_one_machine_comes_and_the_chosen_one_goes(sandbox, pool):
    async with machine_controllers(sandbox):
        [first] = await pool.make(1)
        app = await App(sandbox).deploy(1)
        await app.protect(minAvailable=1)

        await pool.add_node(app)
        lives = await kill_after_each_write(sandbox, lambda: has_ended(app), pool.meddle)
        await app.reaches("Succeeded")
        [second] = await pool.settled(2) - {first}
        assert await pool.edits() == lives > 5
        await app.withdraw()

        async with serving(app, 1):
            await pool.remove_node(app, first)
            lives = await kill_after_each_write(sandbox, lambda: has_ended(app), pool.meddle)
        await app.reaches("Succeeded")
        assert (await pool.settled(1), pool.vms_made) == ({second}, 2)
        assert await pool.edits() == lives > 15
        await app.has_pods(["200m"])
        await app.remove()


@pytest.mark.parametrize("end", [App.withdraw, lose])
async def test_a_removal_deleted_at_any_step_is_undone_or_whole(sandbox, pool, end):
    app, fate, outcomes = App(sandbox), Fate(), []

    async def is_over():
        return not fate.left or await has_ended(app)

    async with machine_controllers(sandbox), operator(sandbox, fate) as cache:
        nodes = await pool.make(2)
        for writes in itertools.count(2):
            # The newest, which a plain scale-down would take last.
            chosen = (await newest_machine(pool)).node_name
            await eventually(lambda: is_known(cache, 2))
            fate.left = writes
            await pool.remove_node(app, chosen)
            await eventually(is_over)
            status, size = (await app.action()).status, await pool.size()
            await eventually(lambda size=size: pool.has_machines(size))
            await end(app)
            await revive(sandbox, fate)
            await eventually(app.is_without_action)
            assert await pool.settled(size) == (nodes if size == 2 else nodes - {chosen})
            assert pool.vms_made == 2 + outcomes.count(1)
            outcomes.append(size)
            if status.finished_at:
                break
            await pool.edit(spec={"replicas": 2})
            nodes = await pool.settled(2)
    assert status.phase == "Succeeded"
    assert outcomes.count(2) > 5
    assert outcomes.count(1) > 2


async def newest_machine(pool):
    machines = await pool.client.list(Machine, Scope(pool.key.namespace))
    return max(machines, key=lambda it: (it.metadata.creation_timestamp, it.name))


def is_known(cache, size):
    """Whether the optimizer has heard that the pool is whole."""
    return [(it.replicas, it.problem) for it in pools(cache, ConsolidationSettings())] == [
        (size, "")
    ]


@pytest.mark.parametrize("is_marked", [False, True])
async def test_a_lowered_size_is_raised_again_unless_the_machine_is_marked(
    sandbox, pool, is_marked
):
    app = App(sandbox)
    async with machine_controllers(sandbox):
        nodes = await pool.make(2)
    chosen = await newest_machine(pool)
    async with operator(sandbox):
        await pool.remove_node(app, chosen.node_name)
        await app.reaches("Running", "to delete machine")
        if is_marked:
            # As the deployment's controller does first.
            time = (await pool.group()).metadata.annotations[names.LAST_SCALED]
            marks = {names.MARKED_FOR_DELETION: time, names.PRIORITY: "1"}
            await pool.client.patch(Machine, chosen.key, {"metadata": {"annotations": marks}})
        await app.withdraw()
        await eventually(app.is_without_action)
        async with machine_controllers(sandbox):
            wanted = nodes - {chosen.node_name} if is_marked else nodes
            assert (await pool.settled(len(wanted)), pool.vms_made) == (wanted, 2)


async def test_an_addition_deleted_at_any_step_adds_one_machine_or_none(sandbox, pool):
    app, fate, size = App(sandbox), Fate(), 1

    async def is_over():
        return not fate.left or await has_ended(app)

    async with machine_controllers(sandbox), operator(sandbox, fate) as cache:
        await pool.make(size)
        for writes in itertools.count(2):
            await eventually(lambda size=size: is_known(cache, size))
            fate.left = writes
            await pool.add_node(app)
            await eventually(is_over)
            status, before, size = (await app.action()).status, size, await pool.size()
            await app.withdraw()
            await revive(sandbox, fate)
            await eventually(app.is_without_action)
            await pool.settled(size)
            assert (size - before in (0, 1), pool.vms_made) == (True, size)
            if status.finished_at:
                break
    assert (status.phase, 2 < size < writes) == ("Succeeded", True)
