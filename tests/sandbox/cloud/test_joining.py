"""VMs as nodes. No operator runs: the tests make the tokens and the VMs."""

import json
from datetime import timedelta

import pytest
import pytest_asyncio
from structlog.testing import capture_logs

from nodesmith.errors import InputError
from nodesmith.kube.client import Client
from nodesmith.kube.core import Node, Pod, Secret
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.errors import ForbiddenError, TooManyRequestsError
from nodesmith.kube.meta import Key, now
from nodesmith.kube.scope import Scope, object_path
from nodesmith.runtime.conditions import find
from tests.support.waiting import eventually, until_equal

pytestmark = pytest.mark.asyncio(loop_scope="session")

SECRET = "0123456789abcdef"


@pytest_asyncio.fixture(loop_scope="session")
async def sandbox(bare_sandbox):
    await add_token(bare_sandbox, "usable", timedelta(hours=1))
    return bare_sandbox


async def add_token(sandbox, token_id, lifetime):
    body = {
        "metadata": {"name": f"bootstrap-token-{token_id}", "namespace": "kube-system"},
        "type": "bootstrap.kubernetes.io/token",
        "stringData": {
            "token-id": token_id,
            "token-secret": SECRET,
            "expiration": now() + lifetime,
            "usage-bootstrap-authentication": "true",
        },
    }
    await sandbox.client.create(Secret, body)


def add_vm(sandbox, name, token=f"usable.{SECRET}", **provider_spec):
    user_data = sandbox.cloud.secret_data["userData"].replace("<<BOOTSTRAP_TOKEN>>", token)
    user_data = user_data.replace("<<STARTUP_TAINTS>>", "")
    return sandbox.cloud.add(name, user_data=user_data.encode(), provider_spec=provider_spec)


async def readiness(sandbox):
    nodes = await sandbox.client.list(Node)
    return {node.name: find(node.status.conditions, "Ready").status for node in nodes}


async def test_only_a_good_token_makes_a_vm_a_node_and_then_no_more_than_that(sandbox):
    await add_token(sandbox, "lapsed", timedelta(seconds=-1))
    with capture_logs() as logs:
        add_vm(sandbox, "wrong", "usable.fedcba9876543210")
        add_vm(sandbox, "expired", f"lapsed.{SECRET}")
        add_vm(sandbox, "tokenless", "<<BOOTSTRAP_TOKEN>>")
        add_vm(sandbox, "silent", neverJoins=True)
        add_vm(sandbox, "ambitious", nodeLabels={"node-role.kubernetes.io/control-plane": ""})
        vm = add_vm(sandbox, "good", nodeName="a", nodeLabels={"rack": "1"})
        await until_equal(lambda: readiness(sandbox), {"a": "True"})
        for cause in ("Unauthorized", "holds no bootstrap token", "not allowed to set"):
            await eventually(lambda cause=cause: cause in str(logs))
    assert SECRET not in str(logs)
    node = await sandbox.client.get(Node, "a")
    assert (node.spec.provider_id, node.metadata.labels["rack"]) == (vm.provider_id, "1")

    requests = json.loads(await sandbox.kubectl("get", "csr", "-o", "json"))["items"]
    assert {
        (each["metadata"]["generateName"], each["spec"]["username"], condition["reason"])
        for each in requests
        for condition in each["status"]["conditions"]
    } == {(name, "system:bootstrap:usable", "AutoApproved") for name in ("a-", "ambitious-")}

    await sandbox.add_node("b")
    async with Client(await load_credentials(sandbox.nodes["a"].kubeconfig)) as as_node:
        with pytest.raises(ForbiddenError, match='node "a" is not allowed to modify node "b"'):
            await as_node.patch(Node, Key("b"), {"metadata": {"labels": {"rack": "2"}}})
    assert await readiness(sandbox) == {"a": "True", "b": "True"}


async def test_a_vm_runs_pods_fails_recovers_and_leaves_its_node_behind(sandbox):
    async def evict():
        [pod] = await sandbox.client.list(Pod, Scope("default"))
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}
        path = object_path(Pod.resource, pod.key, "eviction")
        await sandbox.client.request("POST", path, body=body)
        return pod

    def budget():
        path = "jsonpath={.status.currentHealthy} {.status.disruptionsAllowed}"
        return sandbox.kubectl("get", "pdb/web", "-o", path)

    vm = add_vm(sandbox, "a")
    await sandbox.kubectl("create", "deployment", "web", "--image=x")
    await sandbox.kubectl("create", "pdb", "web", "--selector=app=web", "--min-available=1")
    await until_equal(budget, "1 0")
    with pytest.raises(TooManyRequestsError):
        await evict()
    await sandbox.kubectl("patch", "pdb/web", "-p", '{"spec": {"minAvailable": 0}}')
    await until_equal(budget, "1 1")
    evicted = await evict()
    await until_equal(lambda: sandbox.client.find(Pod, *evicted.key), None)
    await until_equal(budget, "1 1")

    long_ago = now() - timedelta(hours=1)
    await sandbox.set_condition("a", "KernelDeadlock", "True", since=long_ago)
    deadlock = find((await sandbox.client.get(Node, "a")).status.conditions, "KernelDeadlock")
    assert (deadlock.status, deadlock.last_transition_time) == ("True", long_ago)

    await sandbox.client.delete(Secret, Key("bootstrap-token-usable", "kube-system"))
    await sandbox.switch_off("a")
    assert await readiness(sandbox) == {"a": "Unknown"}
    await until_equal(budget, "0 0")
    await sandbox.switch_on("a")
    assert await readiness(sandbox) == {"a": "True"}
    await until_equal(budget, "1 1")

    with pytest.raises(InputError, match="delete its Machine"):
        await sandbox.remove_node("a")
    host = sandbox.nodes["a"].host
    await sandbox.cloud.remove(vm.provider_id)
    assert (sandbox.nodes, host.exists()) == ({}, False)
    await until_equal(lambda: readiness(sandbox), {"a": "Unknown"})

    await add_token(sandbox, "second", timedelta(hours=1))
    with capture_logs() as logs:
        successor = add_vm(sandbox, "a", f"second.{SECRET}")
        await eventually(lambda: "Node a is another machine's" in str(logs))
    await sandbox.client.delete(Node, Key("a"))
    await until_equal(lambda: readiness(sandbox), {"a": "True"})
    assert (await sandbox.client.get(Node, "a")).spec.provider_id == successor.provider_id
