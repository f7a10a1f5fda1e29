import asyncio
import contextlib

import pytest

from nodesmith.errors import InputError
from nodesmith.kube.client import Client
from nodesmith.kube.core import CustomResourceDefinition, Node, Pod, Secret
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.errors import ForbiddenError, InvalidError, KubeError
from nodesmith.kube.meta import Key
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import background
from nodesmith.sandbox.errors import SandboxError
from nodesmith.sandbox.sandbox import OPERATOR_USER, Sandbox
from nodesmith.tuning.api import DEFAULT_NAMESPACE
from tests.support.fixtures import fail_on_refusals
from tests.support.processes import is_alive, working_in
from tests.support.waiting import eventually, until_equal


async def placements(sandbox, namespace="default"):
    pods = await sandbox.client.list(Pod, Scope(namespace))
    return sorted((pod.spec.node_name, pod.status.phase) for pod in pods)


@pytest.mark.asyncio(loop_scope="session")
async def test_workloads_are_scheduled_run_and_follow_the_nodes(bare_sandbox):
    sandbox = bare_sandbox
    await sandbox.add_node("a")
    assert await sandbox.client.list(CustomResourceDefinition) == []
    await sandbox.kubectl("create", "job", "once", "--image=x")
    await until_equal(lambda: placements(sandbox), [("a", "Running")])
    [pod] = await sandbox.client.list(Pod, Scope("default"))
    await sandbox.finish_pod(*pod.key)
    await sandbox.kubectl("wait", "--for=condition=Complete", "job/once")
    await sandbox.kubectl("delete", "job/once")

    await sandbox.kubectl("create", "deployment", "web", "--image=x")
    await until_equal(lambda: placements(sandbox), [("a", "Running")])
    with pytest.raises(InputError, match="already has a node a"):
        await sandbox.add_node("a")
    with pytest.raises(InvalidError, match="not a label"):
        await sandbox.add_node("b", {"not a label": ""})
    await sandbox.add_node("b")
    host = sandbox.nodes["a"].host
    await sandbox.remove_node("a")
    await until_equal(lambda: placements(sandbox), [("b", "Running")])
    assert [node.name for node in await sandbox.client.list(Node)] == ["b"]
    assert not host.exists()

    sandbox.control_plane.stop_api_server()
    await asyncio.to_thread(sandbox.control_plane.start_api_server)
    await sandbox.kubectl("run", "later", "--image=x", '--overrides={"spec":{"nodeName":"b"}}')
    await until_equal(lambda: placements(sandbox), [("b", "Running")] * 2)


@pytest.fixture
async def sandbox(new_sandbox):
    async with new_sandbox(only=["tuning"]) as sandbox:
        yield sandbox


async def test_the_operator_and_the_agents_really_run_and_can_be_killed(sandbox):
    node = await sandbox.add_node("a")
    await until_equal(lambda: placements(sandbox, DEFAULT_NAMESPACE), [("a", "Running")])
    agent_user = f"system:serviceaccount:{DEFAULT_NAMESPACE}:tuned"
    writers = {OPERATOR_USER, agent_user}
    await eventually(lambda: writers <= {write.user for write in sandbox.control_plane.writes()})

    [pod] = await sandbox.client.list(Pod, Scope(DEFAULT_NAMESPACE))
    [first] = node.pids(pod.key).values()
    await sandbox.kill_pod(*pod.key)
    await eventually(lambda: set(node.pids(pod.key).values()) - {first})

    [operator] = sandbox.operators
    sandbox.kill_operator()
    assert not is_alive(operator.pid)
    await sandbox.start_operator("--no-such-flag").wait()
    with pytest.raises(SandboxError, match=r"(?s)the operator exited with code 2.*no-such-flag"):
        sandbox.check()


async def keep_asking(client):
    while True:
        with contextlib.suppress(KubeError):
            await client.list(Node)
        await asyncio.sleep(0.01)


@pytest.mark.asyncio(loop_scope="session")
async def test_a_request_that_the_operator_may_not_make_fails_the_test(bare_sandbox):
    sandbox = bare_sandbox
    async with Client(await load_credentials(sandbox.operator_kubeconfig)) as as_operator:
        # A server that has just started refuses everyone, until it has read the roles.
        sandbox.control_plane.stop_api_server()
        async with background(keep_asking(as_operator)):
            await asyncio.to_thread(sandbox.control_plane.start_api_server)
        await as_operator.list(Node)
        fail_on_refusals()
    # A client that saw the outage would still doubt a refusal.
    async with Client(await load_credentials(sandbox.operator_kubeconfig)) as as_operator:
        with pytest.raises(ForbiddenError):
            await as_operator.list(Secret, Scope("default"))
        with pytest.raises(ForbiddenError):
            await as_operator.delete(Node, Key("a"))
        await until_equal(lambda: len(sandbox.control_plane.refusals()), 2)
        with pytest.raises(pytest.fail.Exception) as failure:
            fail_on_refusals()
        assert str(failure.value).split("\n  ")[1:] == [
            f"{OPERATOR_USER}: delete nodes a",
            f"{OPERATOR_USER}: list secrets in default",
        ]
        writes = [w.verb for w in sandbox.control_plane.writes() if w.user == OPERATOR_USER]
        assert writes == ["delete"]


async def test_a_cancelled_start_leaves_no_process_and_no_folder(binaries, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    starting = asyncio.create_task(Sandbox().__aenter__())
    await eventually(lambda: working_in(tmp_path))
    starting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await starting
    await until_equal(lambda: working_in(tmp_path), [])
    assert list(tmp_path.iterdir()) == []
