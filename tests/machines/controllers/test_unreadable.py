"""Objects that a looser CRD let in, and that this release cannot read."""

from aiohttp import web

from nodesmith.disruption.policy.api import NodePolicy
from nodesmith.kube.core import Node
from nodesmith.kube.scope import collection_path
from nodesmith.kube.tasks import forever
from nodesmith.machines import names
from nodesmith.machines.api import Machine
from nodesmith.runtime.settings import Duration


def serve_unreadable(fleet, kind, name, namespace=""):
    metadata = {"name": name, "namespace": namespace, "uid": "u", "resourceVersion": "1"}
    listed = {"metadata": {"resourceVersion": "1"}, "items": [{"metadata": metadata, "spec": 7}]}

    def intercept(seen):
        if seen.path == collection_path(kind.resource, namespace):
            return forever() if "watch" in seen.query else web.json_response(listed)
        return None

    fleet.proxy.intercept = intercept


async def test_an_unreadable_policy_holds_up_no_repair(fleet):
    serve_unreadable(fleet, NodePolicy, "bad")
    async with fleet.operator():
        await fleet.running("m", healthTimeout="1s")
        await fleet.set_condition("m", "Ready", "Unknown")
        await fleet.until_phase("m", "Failed")
        await fleet.delete(Machine, "m")
        await fleet.until_gone(Machine, "m")
    assert not fleet.cloud.vms


async def test_the_node_of_an_unreadable_machine_is_no_stray(fleet):
    serve_unreadable(fleet, Machine, "bad", fleet.namespace)
    for name in ("bad", "gone"):
        await fleet.add_node(name)
        claim = {"finalizers": [names.NODE_FINALIZER], "labels": {names.MACHINE_NAME_LABEL: name}}
        await fleet.mark(Node, name, **claim)
    before = await fleet.get(Node, "bad")
    async with fleet.operator(creation_timeout=Duration(milliseconds=1)):
        await fleet.until(Node, "gone", lambda node: not node.metadata.finalizers)
    assert await fleet.get(Node, "bad") == before
