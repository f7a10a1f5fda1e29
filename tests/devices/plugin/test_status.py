import json

import msgspec
import pytest

from nodesmith.devices.api.policy import DRIVER
from nodesmith.devices.footprint import footprint
from nodesmith.devices.plugin.claim import ResourceClaim
from nodesmith.devices.plugin.status import write_devices
from nodesmith.devices.settings import DevicesSettings
from nodesmith.install.confinement import confinement
from nodesmith.kube.apply import apply_all
from nodesmith.kube.errors import ConflictError, ForbiddenError, InvalidError
from nodesmith.kube.meta import Key
from nodesmith.kube.patch import PatchType
from nodesmith.runtime.footprint import Site
from tests.support.accounts import signed_in
from tests.support.claims import ATTACHED, NETWORK, VFIO, VFS, claim_body, vf_config
from tests.support.waiting import eventually, until_equal

STYLES = {
    "sorted": {"separators": (",", ":"), "sort_keys": True},
    "unsorted": {"separators": (",", ":")},
    "spaced": {},
}
GPU = {"driver": "gpu.example", "pool": "n", "device": "gpu", "data": {"b": 1, "a": [2]}}
OURS = {
    "driver": DRIVER,
    "pool": "n",
    "device": "0000-3b-02-0",
    "data": {"a": "<b>"},
    "networkData": {"interfaceName": "net1", "ips": ["192.0.2.9/24"], "hardwareAddress": "02:00"},
}


def encoded(body, style):
    return msgspec.Raw(json.dumps(body, **STYLES[style]).encode())


async def allocated(client, namespace, style, node="n"):
    """Return the path and the body of a claim whose opaque parameters have that style."""
    body = claim_body(node, VFS[:1], VFIO | ATTACHED, namespace=namespace, foreign=True)
    body["status"]["devices"] = [GPU | {"pool": node}]
    path = f"/apis/resource.k8s.io/v1/namespaces/{namespace}/resourceclaims"
    made = json.loads(await client.request("POST", path, body=encoded(body, style)))
    body["metadata"] = made["metadata"]
    stored = await client.request("PUT", f"{path}/c/status", body=encoded(body, style))
    body["metadata"] = json.loads(stored)["metadata"]
    return f"{path}/c/status", body


@pytest.mark.parametrize(
    ("style", "accepted"),
    [
        ("sorted", {"merge", "json", "strategic", "apply", "compact put"}),
        ("unsorted", {"merge", "json", "compact put"}),
        ("spaced", {"spaced put"}),
    ],
)
async def test_which_json_writes_the_server_accepts(client, namespace, style, accepted):
    path, body = await allocated(client, namespace, style)
    body["status"]["devices"] = devices = [GPU, OURS]
    patch = {"status": {"devices": devices}}
    identity = {name: body[name] for name in ("apiVersion", "kind")} | {"metadata": {"name": "c"}}
    compact = "sorted" if style == "sorted" else "unsorted"
    writes = {
        "merge": (PatchType.MERGE, patch),
        "json": (PatchType.JSON, [{"op": "add", "path": "/status/devices", "value": devices}]),
        "strategic": (PatchType.STRATEGIC, patch),
        "apply": (PatchType.APPLY, identity | {"status": {"devices": [OURS]}}),
        "compact put": ("application/json", encoded(body, compact)),
        "spaced put": ("application/json", encoded(body, "spaced")),
    }
    refusals = {}
    for name, (content_type, content) in writes.items():
        method = "PUT" if name.endswith("put") else "PATCH"
        params = {"dryRun": "All", "fieldManager": "test"}
        try:
            await client.request(
                method, path, params=params, body=content, content_type=content_type
            )
        except InvalidError as error:
            refusals[name] = str(error)
    assert writes.keys() - refusals.keys() == accepted
    assert all("field is immutable" in message for message in refusals.values())


@pytest.mark.parametrize("style", STYLES)
async def test_status_is_written_however_the_claim_was_encoded(client, cluster, namespace, style):
    await allocated(client, namespace, style)
    first = await client.get(ResourceClaim, "c", namespace)
    for ours in ({**OURS, "data": {}}, OURS):
        await write_devices(client, await client.get(ResourceClaim, "c", namespace), [ours])
    claim = await client.get(ResourceClaim, "c", namespace)
    assert [entry | {"conditions": None} for entry in claim.status.devices] == [
        entry | {"conditions": None} for entry in (GPU, OURS)
    ]
    assert claim.status.allocation == first.status.allocation
    with pytest.raises(ConflictError):
        await write_devices(client, first, [OURS])
    await write_devices(client.lane(write_guard=pytest.fail), claim, [OURS])


async def test_status_follows_prepare_and_attachment_within_the_servers_limits(rig):
    ips = ["2001:DB8:0::1/64", "2001:db8::1/64", *(f"192.0.2.{n}/24" for n in range(1, 20))]
    result = {
        "interfaces": [
            {"name": "early", "sandbox": "/run/netns/a"},
            {"name": "vfnet0", "mac": "02:00:00:00:00:01", "sandbox": "/run/netns/a"},
            {"name": "host", "mac": "02:00:00:00:00:02"},
        ],
        "ips": [{"address": ip} for ip in ips],
    }
    config = vf_config(**ATTACHED)

    async def entry():
        [found] = await eventually(lambda: rig.status(ref))
        return found["data"], found.get("networkData")

    async with rig.agent():
        ref = await rig.prepared(VFS[:1], ATTACHED)
        await until_equal(entry, (config, None))
        [attachment] = rig.ledger.of_pod("pod-1")
        await rig.ledger.starting(attachment, "sandbox", "/run/netns/a")
        await rig.ledger.attached(attachment, NETWORK, result)
        data = {"vfConfig": config, "cniResult": result}
        network = {
            "interfaceName": "vfnet0",
            "hardwareAddress": "02:00:00:00:00:01",
            "ips": ips[1:17],
        }
        await until_equal(entry, (data | {"cniConfig": NETWORK}, network))
        await rig.ledger.attached(attachment, {"long": "x" * 10240}, result)
        await until_equal(entry, (data, network))
    await rig.set_status(ref, devices=[])
    async with rig.agent():
        await until_equal(entry, (data, network))


async def test_an_agent_can_change_only_its_own_entries_of_its_own_nodes_claims(rig, cluster):
    namespace = rig.namespace
    [agent] = footprint(DevicesSettings(), Site("nodesmith", namespace), "image").agents
    account = Key(agent.account, namespace)
    rbac = "rbac.authorization.k8s.io/v1"
    pod = {
        "nodeName": rig.node,
        "serviceAccountName": account.name,
        "containers": [{"name": "agent", "image": "image"}],
    }
    role = {"apiVersion": rbac, "kind": "ClusterRole", "metadata": {"name": namespace}}
    role["rules"] = [need.rule() for need in agent.permissions if need.is_cluster_wide]
    cluster.kubectl("create", "serviceaccount", account.name, "-n", namespace)
    cluster.kubectl(
        *("create", "clusterrolebinding", namespace, f"--clusterrole={namespace}"),
        f"--serviceaccount={namespace}:{account.name}",
    )
    metadata = {"name": "agent", "namespace": namespace}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod}
    await apply_all(rig.client, [role, pod, *confinement(namespace, agent, namespace)])
    elsewhere = await rig.claim(VFS[:1], VFIO, node="n")

    async with signed_in(cluster, account, "agent") as client, rig.agent(client):

        async def is_refused(ref, **status):
            path = f"/apis/resource.k8s.io/v1/namespaces/{namespace}/resourceclaims/{ref.name}"
            try:
                await client.request(
                    "PATCH",
                    f"{path}/status",
                    params={"dryRun": "All"},
                    body={"status": status},
                    content_type=PatchType.MERGE,
                )
            except ForbiddenError as error:
                return "ValidatingAdmissionPolicy" in str(error)
            return False

        await eventually(lambda: is_refused(elsewhere, devices=[OURS]))
        own = await rig.prepared(VFS[:1], ATTACHED, foreign=True)
        await eventually(lambda: rig.status(own))
        assert await is_refused(own, devices=[GPU | {"pool": rig.node}])
        assert await is_refused(own, reservedFor=[])
        assert await is_refused(own, reservedFor=[], allocation=None, devices=[])

        await allocated(rig.client, namespace, "spaced", rig.node)
        spaced = await client.get(ResourceClaim, "c", namespace)
        await write_devices(client, spaced, [OURS | {"pool": rig.node}])
        assert len((await client.get(ResourceClaim, "c", namespace)).status.devices) == 2
