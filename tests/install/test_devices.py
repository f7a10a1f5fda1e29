"""Installing devices, and what its agents can and cannot write."""

from nodesmith.devices.api.network import NetworkAttachmentDefinition
from nodesmith.devices.api.node import NodeDevices
from nodesmith.devices.api.policy import DRIVER
from nodesmith.devices.daemonset import AGENT_ACCOUNT, DAEMONSET_NAME, DEVICE_CLASSES
from nodesmith.devices.plugin.claim import ResourceClaim
from nodesmith.devices.slices import ResourceSlice
from nodesmith.fleet.areas import select_areas
from nodesmith.install.crds import MANAGED_BY
from nodesmith.install.installer import install
from nodesmith.install.objects import Objects, Ref
from nodesmith.install.options import InstallOptions
from nodesmith.install.plan import Facts, make_plan
from nodesmith.install.preview import assumed_apis, preview
from nodesmith.install.removal import uninstall
from nodesmith.kube.core import CustomResourceDefinition, DaemonSet, Pod
from nodesmith.kube.meta import Key, to_json
from tests.install.test_confinement import nodes, refusal  # noqa: F401
from tests.support.accounts import signed_in
from tests.support.builders import pod_body
from tests.support.claims import VFS, claim_body
from tests.support.waiting import eventually

DEVICES = select_areas(["devices"])


def test_without_the_resource_api_there_is_a_note_and_no_agent():
    options = InstallOptions(areas=DEVICES)
    assert {"DaemonSet", "DeviceClass"}.isdisjoint(b["kind"] for b in preview(options, Facts()))
    [note] = make_plan(options, Facts()).parts[0].footprint.notes
    assert "no resource.k8s.io/v1" in note


def test_an_agent_may_report_only_our_drivers_devices_and_only_from_its_node():
    """Kubernetes 1.36 asks for this, and the tests' API server is older."""
    objects = preview(InstallOptions(areas=DEVICES), Facts(assumed_apis([])))
    [(role, rule)] = [
        (body, rule)
        for body in objects
        for rule in body.get("rules", ())
        if "resourceclaims/driver" in rule["resources"]
    ]
    assert (rule["apiGroups"], rule["resourceNames"]) == (["resource.k8s.io"], [DRIVER])
    assert rule["verbs"] == ["associated-node:patch", "associated-node:update"]
    name = role["metadata"]["name"]
    [bound] = [
        body["subjects"]
        for body in objects
        if body["kind"] == "ClusterRoleBinding" and body["roleRef"]["name"] == name
    ]
    [agents] = [body for body in objects if body["kind"] == "DaemonSet"]
    account = agents["spec"]["template"]["spec"]["serviceAccountName"]
    assert [(each["namespace"], each["name"]) for each in bound] == [
        (agents["metadata"]["namespace"], account)
    ]


def test_the_settings_reach_the_agents():
    devices = {"mode": "MULTUS", "nodeSelector": {"a": "b"}, "kubeletDirectory": "/k/$(X)"}
    options = InstallOptions(areas=DEVICES, image="ours", settings={"devices": devices})
    objects = {body["kind"]: body for body in preview(options, Facts(assumed_apis([])))}
    pod = objects["DaemonSet"]["spec"]["template"]["spec"]
    [container] = pod["containers"]
    variables = {each["name"]: each.get("value") for each in container["env"]}
    assert (container["image"], pod["nodeSelector"]["a"]) == ("ours", "b")
    assert variables["CONFIGURATION_MODE"] == "MULTUS"
    assert variables["KUBELET_PLUGINS_DIRECTORY_PATH"] == "/k/$$(X)/plugins"
    assert "labels" not in objects["DeviceClass"]["metadata"]


async def test_the_class_and_multuss_crd_are_made_if_absent_and_never_owned(
    cluster, client, options, namespace, remove_crd
):
    def selector():
        path = "jsonpath={.spec.selectors[0].cel.expression}"
        return cluster.kubectl("get", "deviceclass", DRIVER, "-o", path)

    its_class, home = Ref(DEVICE_CLASSES, Key(DRIVER)), f"{namespace}-devices"
    await Objects(client).delete(its_class)
    await remove_crd(NetworkAttachmentDefinition.resource)
    chosen = options(
        "devices", crds=True, settings={"devices": {"namespace": home, "healthPort": 9}}
    )
    await install(client, chosen)
    assert selector() == f"device.driver == '{DRIVER}'"
    crd = await client.get(CustomResourceDefinition, str(NetworkAttachmentDefinition.resource))
    assert MANAGED_BY not in crd.metadata.labels
    patch = '{"spec": {"selectors": [{"cel": {"expression": "true"}}]}}'
    cluster.kubectl("patch", "deviceclass", DRIVER, "--type=merge", "-p", patch)
    await install(client, chosen)
    assert await client.find(DaemonSet, DAEMONSET_NAME, home)
    await uninstall(client, chosen)
    assert not await client.find(DaemonSet, DAEMONSET_NAME, home)
    assert selector() == "true"
    await Objects(client).delete(its_class)


def slice_body(node, pool=None, driver=DRIVER):
    spec = {"driver": driver, "pool": {"name": pool or node, "resourceSliceCount": 1}}
    where = {"nodeName": node} if node else {"allNodes": True}
    return {"metadata": {"generateName": "test-"}, "spec": spec | where}


async def test_an_agent_writes_only_what_is_its_nodes(cluster, client, options, namespace, nodes):  # noqa: F811
    async def is_refused(request):
        return "its own node" in await refusal(request)

    def record(node):
        return {"metadata": {"name": node, "namespace": account.namespace}}

    def report(kind, key, **status):
        return agent.patch(kind, key, {"status": status}, subresource="status")

    async def allocated(node):
        body = claim_body(node, VFS[:1], {}, name=node, namespace=namespace, foreign=True)
        claim = await client.create(ResourceClaim, body)
        patch = {"status": body["status"] | {"devices": [gpu | {"pool": node}]}}
        await client.patch(ResourceClaim, claim.key, patch, subresource="status")
        return claim.key

    await install(client, options("devices"))
    account, (own, other) = Key(AGENT_ACCOUNT, f"{namespace}-devices"), (n.name for n in nodes)
    pod = pod_body("agent", own, namespace=account.namespace)
    pod["spec"]["serviceAccountName"] = account.name
    await client.create(Pod, pod)
    theirs = await client.create(NodeDevices, record(other))
    async with signed_in(cluster, account, "agent") as agent:
        await eventually(lambda: is_refused(report(NodeDevices, theirs.key, published=1)))
        assert await is_refused(agent.create(NodeDevices, record("third")))
        mine = await agent.create(NodeDevices, record(own))
        await report(NodeDevices, mine.key, published=1)
        assert await refusal(agent.patch(NodeDevices, mine.key, {"spec": {"drainedFor": "1"}}))

        mine = await agent.create(ResourceSlice, slice_body(own))
        await agent.replace(ResourceSlice, slice_body(own) | {"metadata": to_json(mine.metadata)})
        await agent.delete(ResourceSlice, mine.key)
        assert await is_refused(agent.create(ResourceSlice, slice_body(own, pool=other)))
        for body in (slice_body(other), slice_body("", own), slice_body(own, driver="gpu.example")):
            assert await is_refused(agent.create(ResourceSlice, body))
            theirs = await client.create(ResourceSlice, body)
            body["metadata"] = to_json(theirs.metadata)
            assert await is_refused(agent.replace(ResourceSlice, body))
            assert await is_refused(agent.delete(ResourceSlice, theirs.key))
            await client.delete(ResourceSlice, theirs.key)

        gpu = {"driver": "gpu.example", "device": "gpu", "data": {"b": 1, "a": [2.5]}}
        vf = {"driver": DRIVER, "device": "0000-3b-02-0", "data": {}}
        here, there = await allocated(own), await allocated(other)
        await report(ResourceClaim, here, devices=[gpu | {"pool": own}, vf | {"pool": own}])
        for key, status in [
            (there, {"devices": [gpu | {"pool": other}, vf | {"pool": other}]}),
            (here, {"devices": [vf | {"pool": own}]}),
            (here, {"reservedFor": None}),
        ]:
            assert await is_refused(report(ResourceClaim, key, **status)), status
