"""Device policies and inventories for tests, and an agent whose kubelet plugin the test plays."""

import contextlib

from nodesmith.devices.agent import inventory, publisher, scanner
from nodesmith.devices.agent.agent import run_agent
from nodesmith.devices.agent.options import AgentOptions
from nodesmith.devices.api.node import Function, NodeDevices, VirtualFunction
from nodesmith.devices.api.policy import DRIVER, DeviceAttributes, SriovResourcePolicy
from nodesmith.devices.slices import ResourceSlice
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import background
from nodesmith.runtime.conditions import find
from tests.support.builders import build
from tests.support.waiting import eventually

HOME = "home"


def config(*filters, labels=None):
    selector = {} if labels is None else {"deviceAttributesSelector": {"matchLabels": labels}}
    return {"resourceFilters": list(filters), **selector}


def policy_body(name, *configs, terms=None, namespace=HOME):
    selector = {} if terms is None else {"nodeSelector": {"nodeSelectorTerms": terms}}
    spec = {"configs": list(configs), **selector}
    return {"metadata": {"name": name, "namespace": namespace}, "spec": spec}


def policy(*args, **fields):
    return build(SriovResourcePolicy, policy_body(*args, **fields))


def attributes_body(name, values, labels=None, namespace=HOME):
    given = {key: {"string": v} if isinstance(v, str) else v for key, v in values.items()}
    metadata = {"name": name, "namespace": namespace, "labels": labels or {}}
    return {"metadata": metadata, "spec": {"attributes": given}}


def attributes(*args, **fields):
    return build(DeviceAttributes, attributes_body(*args, **fields))


def expression(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}


def function(bus, vfs=2, **fields):
    """A NIC at 0000:BUS:00.0, with its VFs from 0000:BUS:02.0."""
    addresses = (f"0000:{bus}:{2 + each // 8:02x}.{each % 8}" for each in range(vfs))
    usual = {
        "address": f"0000:{bus}:00.0",
        "vendor": "8086",
        "device_id": "158b",
        "driver": "i40e",
        "interface": f"eth{bus}",
        "link_type": "ethernet",
        "pcie_root": "pci0000:00",
        "vfs": tuple(
            VirtualFunction(id=number, address=address, device_id="154c", driver="iavf")
            for number, address in enumerate(addresses)
        ),
    }
    return Function(**usual | fields)


class Publishing:
    """The node has the name of the test's namespace."""

    def __init__(self, client, namespace, root):
        self.client, self.namespace, self.node, self.root = client, namespace, namespace, root
        self.local = None

    @contextlib.asynccontextmanager
    async def agent(self, *more, prepared=(), client=None):
        """`prepared=None` is a checkpoint that has yet to be read."""

        async def plugin(local):
            self.local = local
            local.prepared.set(None if prepared is None else dict(prepared))

        self.local = None
        options = AgentOptions(self.node, self.root, self.namespace)
        parts = (part("plugin", plugin), scanner, publisher, inventory, *more)
        async with background(run_agent(client or self.client, options, parts)):
            yield

    async def started(self):
        return await eventually(lambda: self.local)

    async def apply_policy(self, name, *configs, **fields):
        body = policy_body(name, *configs, **{"namespace": self.namespace} | fields)
        return await self.client.apply(SriovResourcePolicy, body)

    async def apply_attributes(self, name, values, labels=None):
        body = attributes_body(name, values, labels, self.namespace)
        return await self.client.apply(DeviceAttributes, body)

    async def slices(self):
        scope = Scope(field_selector=f"spec.nodeName={self.node},spec.driver={DRIVER}")
        return await self.client.list(ResourceSlice, scope)

    async def published(self):
        """Return the devices' attributes by name, as the scheduler would see them."""
        slices = await self.slices()
        pools = {each.spec.pool for each in slices}
        assert [pool.resource_slice_count for pool in pools] == [len(slices)]
        return {entry.name: entry.attributes for each in slices for entry in each.entries}

    async def names(self):
        return sorted(await self.published())

    async def record(self):
        return await self.client.get(NodeDevices, self.node, self.namespace)

    async def condition(self, aspect="Ready"):
        found = find((await self.record()).status.conditions, aspect)
        return found and (found.status, found.reason)


def part(name, run):
    return type(name, (), {"__name__": name, "run": staticmethod(run)})()
