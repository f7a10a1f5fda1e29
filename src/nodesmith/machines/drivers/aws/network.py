"""What is left to do to a VM's network interfaces, since RunInstances cannot ask for it."""

from typing import NamedTuple

from nodesmith.kube.meta import Json
from nodesmith.machines.drivers.aws.spec import ProviderSpec
from nodesmith.machines.drivers.aws.vm import Vm

# These have no source and destination check to turn off.
_FABRIC = ("efa", "efa-only")


class Change(NamedTuple):
    action: str
    parameters: Json


def changes_left(spec: ProviderSpec, vm: Vm) -> list[Change] | None:
    """None while EC2 does not yet show an interface that may need one."""
    wanted = spec.interfaces_by_slot()
    shown = {
        (attachment.get("NetworkCardIndex", 0), attachment.get("DeviceIndex")): interface
        for interface in vm.interfaces
        if (attachment := interface.get("Attachment"))
    }
    changes = []
    for slot, interface in wanted.items():
        unchecked = not spec.src_and_dst_checks_enabled and interface.interface_type not in _FABRIC
        if not (unchecked or interface.ipv6_prefix_count):
            continue
        if (actual := shown.get(slot)) is None:
            return None
        which = {"NetworkInterfaceId": actual["NetworkInterfaceId"]}
        if unchecked and actual.get("SourceDestCheck", True):
            off = {"SourceDestCheck": {"Value": False}}
            changes.append(Change("ModifyNetworkInterfaceAttribute", which | off))
        if (missing := interface.ipv6_prefix_count - len(actual.get("Ipv6Prefixes", ()))) > 0:
            changes.append(Change("AssignIpv6Addresses", which | {"Ipv6PrefixCount": missing}))
    return changes
