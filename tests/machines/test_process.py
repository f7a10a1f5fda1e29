"""The real command, under install's account, with nodes that join and pods that run."""

import asyncio
import json

import pytest
import pytest_asyncio

from nodesmith.kube.core import Event, Node, Pod, Secret
from nodesmith.kube.meta import to_json
from nodesmith.kube.scope import Scope, collection_path
from nodesmith.machines.api import Machine, MachineDeployment, MachineSet
from nodesmith.machines.driver import Code, DriverError
from tests.support.fixtures import refusals_reported
from tests.support.machines import Fleet, until_exactly
from tests.support.sharing import lasting_sandbox
from tests.support.waiting import PATIENCE, eventually, until_equal

pytestmark = pytest.mark.asyncio(loop_scope="module")

SETTINGS = {"log": {"level": "debug"}, "leaderElection": {"enabled": False}}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def sandbox(tmp_path_factory, binaries):
    async with lasting_sandbox(tmp_path_factory, only=["machines"], settings=SETTINGS) as sandbox:
        yield sandbox


@pytest_asyncio.fixture(loop_scope="module")
async def fleet(sandbox):
    """With an operator, a cloud that has never been called, and no machine."""
    fleet = Fleet(sandbox.control_plane, sandbox.client, sandbox.namespace, None)
    cloud = fleet.cloud = sandbox.cloud
    with refusals_reported(sandbox):
        for kind in (MachineDeployment, Machine):
            await sandbox.client.request("DELETE", collection_path(kind.resource, fleet.namespace))
        await until_exactly(fleet, 0, "")
        await until_equal(lambda: fleet.all(MachineDeployment), [])
        await sandbox.client.request("DELETE", collection_path(Event.resource, fleet.namespace))
        cloud.history.clear()
        if not await fleet.get(Secret, "cloud"):
            await fleet.add_secret()
        hooks = cloud.before, cloud.after
        yield fleet
        cloud.before, cloud.after = hooks


async def test_kill_9_around_each_call_to_the_cloud_leaves_what_is_wanted(sandbox, fleet):
    killed = set()

    def killer(moment):
        async def hook(operation, machine_name):
            if operation in ("create", "delete") and (moment, operation) not in killed:
                killed.add((moment, operation))
                sandbox.kill_operator()
                sandbox.start_operator()
                raise ConnectionError

        return hook

    sandbox.cloud.before, sandbox.cloud.after = killer("before"), killer("after")
    for name in ("small", "large"):
        await fleet.add_class(name)
    await fleet.apply_pool(1)
    await until_exactly(fleet, 1, "small", 2 * PATIENCE)
    [old] = await fleet.phases()
    await fleet.add_pod("app", old, "default")
    killed.clear()
    await fleet.apply_pool(1, "large")
    await until_exactly(fleet, 1, "large", 3 * PATIENCE)
    assert (len(killed), len(sandbox.cloud.history), await sandbox.client.list(Pod)) == (4, 2, [])

    await fleet.delete(MachineDeployment, "workers")
    await until_exactly(fleet, 0, "")
    assert await sandbox.client.list(Secret, Scope("kube-system")) == []


def token_of(vm):
    return vm.user_data.partition(b"--token ")[2].split()[0].decode()


async def test_no_secret_or_token_reaches_a_log_an_event_or_a_status(sandbox, fleet):
    async def tell_all(operation, machine_name):
        if operation == "create" and machine_name.startswith("workers"):
            vm = sandbox.cloud.history[-1]
            token = token_of(vm)
            text = f"rejected {vm.user_data!r}, {token[7:]} and {sandbox.cloud.token}"
            raise DriverError(Code.INTERNAL, text)

    sandbox.cloud.after = tell_all
    await fleet.add_class()
    await fleet.running("lone")
    await fleet.apply_pool(1)
    assert "rejected" in (await fleet.until_event("CreateFailed")).message
    await fleet.until(MachineDeployment, "workers", lambda found: found.status.failed_machines)
    kinds = (Machine, MachineSet, MachineDeployment, Event, Node)
    shown = json.dumps([to_json(found) for kind in kinds for found in await fleet.all(kind)])
    shown += sandbox.operators[0].log.read_text()
    tokens = [token_of(vm).partition(".")[2] for vm in sandbox.cloud.history]
    assert [len(token) for token in tokens] == [16, 16]
    assert "[redacted]" in shown
    assert not [secret for secret in (*tokens, sandbox.cloud.token) if secret in shown]


async def test_machines_outlast_a_restart_of_the_api_server(sandbox, fleet):
    await fleet.add_class()
    await fleet.apply_pool(2, template={"healthTimeout": "1s"})
    await until_exactly(fleet, 2, "small")
    await asyncio.to_thread(sandbox.control_plane.stop_api_server)
    await asyncio.to_thread(sandbox.control_plane.start_api_server)
    await eventually(lambda: _scaled(fleet))
    await until_exactly(fleet, 3, "small")
    assert len(sandbox.cloud.history) == 3


async def _scaled(fleet):
    await fleet.apply_pool(3, template={"healthTimeout": "1s"})
    return True
