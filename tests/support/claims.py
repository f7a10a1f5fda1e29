"""A simulated host with a NIC, claims allocated on it, and the kubelet plugin between them."""

import asyncio
import contextlib
import json
import sys
import uuid
from pathlib import Path

import yaml
from msgspec.structs import replace

from nodesmith.devices.agent.node import Local
from nodesmith.devices.agent.options import AgentOptions
from nodesmith.devices.api.network import NetworkAttachmentDefinition
from nodesmith.devices.api.policy import API_VERSION, DRIVER
from nodesmith.devices.attributes import discovered
from nodesmith.devices.device import Device, device_name
from nodesmith.devices.discovery import scan
from nodesmith.devices.plugin import checkpoint, plugin
from nodesmith.devices.plugin.claim import ResourceClaim
from nodesmith.devices.plugin.ledger import Ledger
from nodesmith.kube.cache import open_cache
from nodesmith.kube.client import Client
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.meta import Key
from nodesmith.kube.tasks import background, forever
from nodesmith.runtime.context import open_context
from nodesmith.sandbox.node.dra import ClaimRef, DraPlugins
from nodesmith.sandbox.standins.nics import Nic, function_at

NIC = Nic(vfs=4)
PF = NIC.address
VFS = [NIC.vf_address(index) for index in range(NIC.vfs)]
NETWORK = {"cniVersion": "1.0.0", "type": "sriov", "vlan": 7}
VFIO = {"driver": "vfio-pci"}
ATTACHED = {"netAttachDefName": "net"}


def vf_config(**fields):
    return {"apiVersion": API_VERSION, "kind": "VfConfig", **fields}


def claim_body(node, addresses, config, *, name="c", namespace="ns", pod="pod-1", foreign=False):
    """Return a claim as the scheduler leaves it. A `foreign` one also has a GPU."""
    results = [
        {"request": "vf", "driver": DRIVER, "pool": node, "device": device_name(address)}
        for address in addresses
    ]
    if foreign:
        results.insert(0, {"request": "vf", "driver": "gpu.example", "pool": node, "device": "gpu"})
    opaque = {"driver": DRIVER, "parameters": vf_config(**config)}
    request = {"name": "vf", "exactly": {"deviceClassName": DRIVER, "count": len(results)}}
    here = {"key": "metadata.name", "operator": "In", "values": [node]}
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceClaim",
        "metadata": {"name": name, "namespace": namespace, "uid": f"uid-{name}"},
        "spec": {"devices": {"requests": [request]}},
        "status": {
            "allocation": {
                "devices": {
                    "results": results,
                    "config": [{"source": "FromClaim", "opaque": opaque}],
                },
                "nodeSelector": {"nodeSelectorTerms": [{"matchFields": [here]}]},
            },
            "reservedFor": [{"resource": "pods", "name": pod, "uid": pod}],
        },
    }


def everything_offered(root, extra=None):
    """Return every function and every VF, although no policy would offer both."""
    devices = []
    for function in scan(root):
        devices.append(Device(address=function.address, found=function))
        devices += [
            Device(
                address=vf.address,
                parent=function.address,
                attributes=discovered(function, vf) | (extra or {}),
                found=replace(function, vfs=(vf,)),
            )
            for vf in function.vfs
        ]
    return {device.name: device for device in devices}


class Rig:
    """The node has the name of the test's namespace."""

    def __init__(self, client, namespace, root, kernel=None):
        self.client, self.namespace, self.node = client, namespace, namespace
        self.root, self.kernel = root, kernel
        self.folder = root / "var/lib/kubelet/plugins" / DRIVER
        self.checkpoint = self.folder / "checkpoint.json"
        self.cdi = root / "var/run/cdi"
        self.kubelet = DraPlugins(root)
        self.offered = everything_offered(root)
        self.detached = []

    @contextlib.asynccontextmanager
    async def process(self, client=None, **options):
        """Make what a new agent has, without running any of it."""
        client = client or self.client
        async with open_cache(client) as cache, open_context(client, cache, "agent") as context:
            self.local = Local(context, AgentOptions(self.node, self.root, **options))
            self.local.offered.set(self.offered)
            self.ledger = Ledger(self.local)
            yield

    @contextlib.asynccontextmanager
    async def agent(self, client=None, **options):
        """Run a new plugin, and a kubelet that has registered it."""
        async with (
            self.process(client, **options),
            background(plugin.run(self.local, self.ledger, self.detach)),
            self.kubelet.watching(),
        ):
            await self.kubelet.until_registered(DRIVER)
            yield

    async def detach(self, attachment):
        self.detached.append((attachment.address, self.driver(attachment.address)))
        await self.ledger.detached(attachment)

    async def network(self, name="net", config=NETWORK):
        metadata = {"name": name, "namespace": self.namespace}
        body = {"metadata": metadata, "spec": {"config": json.dumps(config)}}
        await self.client.apply(NetworkAttachmentDefinition, body)

    async def claim(self, addresses, config, *, node=None, annotations=None, **options):
        name = f"claim-{uuid.uuid4().hex[:8]}"
        node = node or self.node
        body = claim_body(node, addresses, config, name=name, namespace=self.namespace, **options)
        body["metadata"]["annotations"] = annotations or {}
        made = await self.client.create(ResourceClaim, body)
        ref = ClaimRef(self.namespace, made.metadata.uid, name)
        await self.set_status(ref, **body["status"])
        return ref

    async def set_status(self, ref, **status):
        key = Key(ref.name, ref.namespace)
        await self.client.patch(ResourceClaim, key, {"status": status}, subresource="status")

    async def status(self, ref):
        return (await self.client.get(ResourceClaim, ref.name, ref.namespace)).status.devices

    async def prepare(self, ref):
        return (await self.kubelet.prepare(DRIVER, [ref]))[ref.uid]

    async def prepared(self, addresses, config, **options):
        ref = await self.claim(addresses, config, **options)
        assert (await self.prepare(ref)).error == ""
        return ref

    async def unprepare(self, ref):
        return (await self.kubelet.unprepare(DRIVER, [ref]))[ref.uid]

    def driver(self, address):
        return function_at(self.root, address).driver

    def stored(self):
        content = self.checkpoint.read_bytes() if self.checkpoint.exists() else None
        return {record.uid: record for record in checkpoint.decode(content)} if content else {}

    def cdi_file(self, uid):
        return self.cdi / f"{DRIVER}-vf_{uid}.yaml"

    def edits(self, uid):
        """Return the edits of each device in a claim's or a pod's CDI file."""
        spec = yaml.safe_load(self.cdi_file(uid).read_text())
        assert (spec["cdiVersion"], spec["kind"]) == ("0.5.0", f"{DRIVER}/vf")
        return {device["name"]: device["containerEdits"] for device in spec["devices"]}

    def condition(self, aspect):
        found = self.local.conditions.value.get(aspect)
        return found and (found.status, found.reason)

    def assert_untouched(self):
        functions = [function_at(self.root, address) for address in VFS]
        assert {(each.driver, each.override) for each in functions} == {("iavf", "")}
        assert self.stored() == {}
        assert list(self.cdi.glob("*.yaml")) == []


async def _serve(kubeconfig, namespace, root):
    async with Client(await load_credentials(Path(kubeconfig))) as client:
        rig = Rig(client, namespace, Path(root))
        async with rig.process(), background(plugin.run(rig.local, rig.ledger, rig.detach)):
            await forever()


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:]))
