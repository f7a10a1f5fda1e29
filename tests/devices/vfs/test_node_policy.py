"""What the operator tells a policy's author."""

import json

from nodesmith.devices.api import DEFINITIONS
from nodesmith.devices.api.node_policy import SriovNetworkNodePolicy
from nodesmith.devices.controllers import node_policy
from nodesmith.devices.settings import DevicesSettings
from nodesmith.kube.client import Client
from nodesmith.kube.core import Event
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import background
from nodesmith.runtime.conditions import find
from tests.devices.vfs.builders import policy_spec
from tests.disruption.world import process
from tests.support.waiting import eventually, until_equal


async def says(rig, policy, reason):
    async def check():
        found = find((await rig.world.fresh(policy)).status.conditions, "Valid")
        assert (found and found.reason) == reason
        return found

    return await eventually(check)


async def test_unsupported_fields_are_reported_once(rig):
    policy = await rig.policy(isRdma=True, linkType="eth")
    async with rig.operator():
        message = (await says(rig, policy, "UnsupportedFields")).message
        assert "spec.isRdma" in message
        assert "spec.linkType" in message
    async with rig.operator():
        await says(rig, await rig.policy("later"), "AsExpected")
        await rig.edit(policy, isRdma=None, linkType=None)
        await says(rig, policy, "AsExpected")
    assert await rig.reasons(policy) == [("UnsupportedFields", 1)]


async def test_policies_count_only_in_the_namespace_of_the_setting(rig):
    host, policy = await rig.host(), await rig.policy()
    home = "sriov-network-operator"
    async with rig.operator(namespace=home), host.agent(vf_policy_namespace=home):
        message = (await says(rig, policy, "WrongNamespace")).message
        assert f"only in the namespace {home}" in message
        assert f"policyNamespace to {rig.world.namespace}" in message
        await host.says("AsExpected", "no policy")
    assert host.kernel.writes == []


async def test_a_crd_whose_status_holds_nothing_gets_one_event_and_no_write(own_cluster):
    crd = next(each for each in DEFINITIONS if each.kind is SriovNetworkNodePolicy).manifest()
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"] = {
        "type": "object"
    }
    own_cluster.kubectl("create", "-f", "-", stdin=json.dumps(crd))
    async with Client(await load_credentials(own_cluster.kubeconfig)) as client:

        async def events():
            found = await client.list(Event, Scope("default", "", "", "reason=UnsupportedFields"))
            return [each.count for each in found]

        for count, name in enumerate("ab", start=1):
            body = {"metadata": {"name": name, "namespace": "default"}}
            body["spec"] = policy_spec(vdpaType="vhost")
            await eventually(lambda body=body: client.create(SriovNetworkNodePolicy, body))
            async with (
                process(client) as context,
                background(node_policy.run(context, DevicesSettings(namespace="default"))),
            ):
                await until_equal(events, [1] * count)
    plural = SriovNetworkNodePolicy.resource.plural
    assert {each.verb for each in own_cluster.writes() if plural in each.resource} == {"create"}
