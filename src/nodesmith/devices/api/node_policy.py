"""SriovNetworkNodePolicy, which creates virtual functions."""

from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import Meta

from nodesmith.devices.api.policy import PolicyStatus
from nodesmith.kube.meta import Json, Labels, Model, Object, Resource

_UNSUPPORTED = Meta(description="Not supported: the policy's status says so.")


class NicSelector(Model):
    """Selects physical functions. Every field that is given must match; none selects nothing."""

    vendor: Annotated[str, Meta(description="Such as `8086`.")] = ""
    device_id: str = msgspec.field(default="", name="deviceID")
    root_devices: Annotated[tuple[str, ...], Meta(description="PCI addresses.")] = ()
    pf_names: Annotated[
        tuple[str, ...], Meta(description="Interfaces, perhaps with some VFs: `eth0#0-3`.")
    ] = ()
    net_filter: Annotated[str, _UNSUPPORTED] = ""


class NodePolicySpec(Model):
    resource_name: Annotated[str, Meta(description="Only a name: it offers nothing to pods.")] = ""
    node_selector: Annotated[Labels, Meta(description="Labels that the node must have.")] = {}
    nic_selector: NicSelector = NicSelector()
    num_vfs: Annotated[int, Meta(ge=0, description="For each physical function.")]
    mtu: Annotated[int, Meta(ge=0, description="The VFs'. The PF's is raised to it.")] = 0
    device_type: Annotated[
        Literal["netdevice", "vfio-pci"], Meta(description="`netdevice`, if absent.")
    ] = "netdevice"
    priority: Annotated[int, Meta(ge=0, le=99, description="The lowest wins.")] = 0
    externally_managed: Annotated[
        bool, Meta(description="Something else creates the VFs, so only check them.")
    ] = False
    is_rdma: Annotated[bool, _UNSUPPORTED] = False
    need_vhost_net: Annotated[bool, _UNSUPPORTED] = False
    exclude_topology: Annotated[bool, _UNSUPPORTED] = False
    link_type: Annotated[str, _UNSUPPORTED] = ""
    e_switch_mode: Annotated[str, _UNSUPPORTED] = ""
    vdpa_type: Annotated[str, _UNSUPPORTED] = ""
    bridge: Annotated[Json, _UNSUPPORTED] = {}


class SriovNetworkNodePolicy(Object):
    """Creates virtual functions on some NICs of some nodes."""

    resource: ClassVar = Resource(
        "sriovnetwork.openshift.io/v1",
        "SriovNetworkNodePolicy",
        "sriovnetworknodepolicies",
        namespaced=True,
    )
    spec: NodePolicySpec = NodePolicySpec(num_vfs=0)
    status: PolicyStatus = PolicyStatus()
