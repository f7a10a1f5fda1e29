"""Policies and inventories, with only what matters spelt out."""

from nodesmith.devices.api.node import Function, VirtualFunction
from nodesmith.devices.api.node_policy import SriovNetworkNodePolicy
from tests.support.builders import build

PF = "0000:3b:00.0"


def policy_spec(vfs=4, pf="ens1f0", **spec):
    return {"numVfs": vfs, "nicSelector": {"pfNames": [pf]}, **spec}


def policy(name="p", *args, namespace="ns", **spec):
    metadata = {"name": name, "namespace": namespace}
    return build(SriovNetworkNodePolicy, {"metadata": metadata, "spec": policy_spec(*args, **spec)})


def vf(number, **fields):
    fields = {"address": f"vf-{number}", "driver": "iavf", "mtu": 1500} | fields
    return VirtualFunction(id=number, **fields)


def function(vfs=0, **fields):
    usual = {"vendor": "8086", "device_id": "158b", "driver": "i40e", "interface": "ens1f0"}
    usual |= {"address": PF, "mtu": 1500, "has_iommu": True, "total_vfs": 64}
    vfs = map(vf, range(vfs)) if isinstance(vfs, int) else vfs
    return Function(**usual | fields, vfs=tuple(vfs))
