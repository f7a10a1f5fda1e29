"""Whether a claim may have its devices, and what it is to get. No I/O."""

import itertools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from nodesmith.devices.agent.options import AgentOptions
from nodesmith.devices.api.policy import DRIVER
from nodesmith.devices.device import Device
from nodesmith.devices.host.binding import USERSPACE_DRIVERS, VFIO
from nodesmith.devices.plugin.claim import POD_CLAIM_NAME, Consumer, ResourceClaim
from nodesmith.devices.plugin.config import (
    DEFAULT_DRIVER,
    INTERFACE,
    VfConfig,
    merged_config,
)
from nodesmith.devices.plugin.multus import device_info_name
from nodesmith.devices.plugin.record import ClaimRecord, Grant, State
from nodesmith.errors import InputError, NodesmithError
from nodesmith.kube.meta import Key
from nodesmith.kube.names import DNS_LABEL

# UIDs become the names of files and of CDI devices.
UID = re.compile(r"[A-Za-z0-9][A-Za-z0-9-]{0,63}")
# The DEL after a failed ADD would take such an interface from the pod.
_PODS_OWN_INTERFACES = ("lo", "eth0")


class UnavailableError(NodesmithError):
    """A device cannot be given to this claim now."""


@dataclass(frozen=True, slots=True)
class NodeState:
    options: AgentOptions
    boot_id: str
    # By claim UID.
    records: Mapping[str, ClaimRecord]
    changing: Collection[str]
    # Why a pod that started now would get no interface.
    cannot_attach: str = ""


def pod_of(claim: ResourceClaim, uid: str) -> Consumer:
    """Return the one pod of a claim that can be prepared."""
    if claim.metadata.uid != uid:
        raise InputError(f"it was replaced: its UID is {claim.metadata.uid}, not {uid}")
    if claim.status.allocation is None:
        raise InputError("it is not allocated")
    match claim.status.reserved_for:
        case [pod] if pod.is_pod and UID.fullmatch(pod.uid):
            return pod
    count = len(claim.status.reserved_for)
    raise InputError(
        f"status.reservedFor must be exactly one pod, and has {count} entries:"
        " give each pod its own claim, with a ResourceClaimTemplate"
    )


def requested(claim: ResourceClaim, node_name: str, devices: Mapping[str, Device]) -> list[Grant]:
    """Return our results, each with its device and its config."""
    if not claim.our_results:
        raise InputError(f"none of its devices is of the driver {DRIVER}")
    grants: dict[str, Grant] = {}
    for result in claim.our_results:
        if result.pool != node_name or result.device not in devices:
            raise UnavailableError(f"{node_name} offers no device {result.pool}/{result.device}")
        if result.admin_access or result.device in grants:
            raise InputError(f"{result.device} cannot be shared, by adminAccess or otherwise")
        config = merged_config(claim.allocated.config, result.request)
        grants[result.device] = Grant(
            request=result.request, device=devices[result.device], config=config
        )
    return list(grants.values())


def network_of(config: VfConfig, namespace: str) -> Key:
    return Key(config.net_attach_def_name, config.net_attach_def_namespace or namespace)


def superseded(pod_uid: str, uid: str, wanted: Iterable[Grant], node: NodeState) -> list[str]:
    """Return the claims from before a reboot whose devices have since gone to this pod."""
    addresses = {grant.address for grant in wanted}
    return [
        record.uid
        for record in node.records.values()
        if record.predates(node.boot_id)
        and (record.uid, record.pod_uid) != (uid, pod_uid)
        and any(grant.address in addresses for grant in record.grants)
    ]


def plan(
    claim: ResourceClaim,
    wanted: Sequence[Grant],
    node: NodeState,
    *,
    drivers: Mapping[str, str],
    networks: Mapping[Key, str],
) -> ClaimRecord:
    """Return the record to store before the host is changed, or raise why there is none.

    `drivers` has the present driver of each address, and `networks` the config of each NAD.
    """
    uid, namespace = claim.metadata.uid, claim.metadata.namespace
    pod = pod_of(claim, uid)
    others = [record for record in node.records.values() if record.uid != uid]
    _check_free([grant.device for grant in wanted], others, node.changing)
    is_presumed = uid in node.records
    earlier = node.records[uid].grants if is_presumed else ()
    known = {grant.address: grant.original_driver for grant in earlier}
    grants = []
    for grant in wanted:
        driver = drivers[grant.address]
        # Whoever wrote the lost checkpoint may have bound it already.
        is_unknown = is_presumed and driver == grant.config.driver
        original = known.get(grant.address) or ("" if is_unknown else driver)
        found = replace(grant, original_driver=original)
        if node.options.mode == "MULTUS":
            found = replace(found, device_info=device_info_name(grant.device))
        elif grant.config.net_attach_def_name:
            if node.cannot_attach:
                raise UnavailableError(node.cannot_attach)
            found = replace(found, nad_config=networks[network_of(grant.config, namespace)])
        elif (grant.config.driver or driver) != VFIO:
            raise InputError(
                f"request {grant.request} needs a VfConfig with netAttachDefName,"
                f" or with driver: {VFIO}"
            )
        grants.append(found)
    siblings = [grant for other in others if other.pod_uid == pod.uid for grant in other.grants]
    pod_claim_name = claim.metadata.annotations.get(POD_CLAIM_NAME, "")
    return ClaimRecord(
        uid=uid,
        state=State.PREPARED if is_presumed else State.PREPARING,
        grants=_with_interfaces(grants, siblings, node.options.interface_prefix),
        name=claim.name,
        namespace=namespace,
        pod_uid=pod.uid,
        pod_name=pod.name,
        # Anyone can write that annotation, and it becomes part of a path.
        pod_claim_name=pod_claim_name if DNS_LABEL.fullmatch(pod_claim_name) else "",
        boot_id=node.boot_id,
        generation=int(node.options.device_metadata and node.options.mode == "STANDALONE"),
    )


def needs_binding(config: VfConfig, driver: str) -> bool:
    if config.driver == DEFAULT_DRIVER:
        return driver in ("", *USERSPACE_DRIVERS)
    return config.driver not in ("", driver)


def _check_free(
    devices: Sequence[Device], others: Iterable[ClaimRecord], changing: Collection[str]
) -> None:
    for device in devices:
        if (function := device.parent or device.address) in changing:
            raise UnavailableError(f"the VFs of {function} are about to change")
    addresses = {device.address for device in devices}
    parents = {device.parent for device in devices}
    if both := addresses & parents:
        raise InputError(f"it has both {min(both)} and one of its VFs")
    for other in others:
        for grant in other.grants:
            held = grant.device
            if held.address in addresses or held.address in parents or held.parent in addresses:
                kinship = "" if held.address in addresses else ", and a PF excludes its VFs"
                raise UnavailableError(f"{other.title} still holds {held.address}{kinship}")


def _with_interfaces(
    grants: Sequence[Grant], siblings: Iterable[Grant], prefix: str
) -> tuple[Grant, ...]:
    taken = {*_PODS_OWN_INTERFACES, *(sibling.interface for sibling in siblings)}
    for name in (grant.config.if_name for grant in grants if grant.nad_config):
        if name and name in taken:
            raise InputError(
                f"the pod already has an interface {name}: choose another ifName, or leave it out"
            )
        taken.add(name)
    free = (name for index in itertools.count() if (name := f"{prefix}{index}") not in taken)
    named = tuple(
        replace(grant, interface=grant.config.if_name or next(free)) if grant.nad_config else grant
        for grant in grants
    )
    if any(grant.interface and not INTERFACE.fullmatch(grant.interface) for grant in named):
        raise InputError(f"the agent's interface prefix {prefix!r} gives no valid name: set ifName")
    return named
