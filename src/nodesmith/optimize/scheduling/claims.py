"""What a pod's volumes and devices ask of a node."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nodesmith.errors import InputError
from nodesmith.kube.meta import Json, Key
from nodesmith.kube.selectors import Requirement
from nodesmith.kube.view import View
from nodesmith.optimize.kinds import (
    CSINode,
    PersistentVolume,
    PersistentVolumeClaim,
    Pod,
    ResourceClaim,
    VolumeAttachment,
)
from nodesmith.optimize.kinds.placement import VolumeSpec
from nodesmith.optimize.kinds.pod import Volume
from nodesmith.optimize.scheduling.constraints import NodeSelector, NodeTerm, read_part

# Attachments are counted as a resource of this name, followed by the driver's.
ATTACHMENTS = "attachments of "

_DRIVERS = {
    "aws_elastic_block_store": "ebs.csi.aws.com",
    "azure_disk": "disk.csi.azure.com",
    "cinder": "cinder.csi.openstack.org",
    "gce_persistent_disk": "pd.csi.storage.gke.io",
    "portworx_volume": "pxd.portworx.com",
    "vsphere_volume": "csi.vsphere.vmware.com",
}
# The labels that tie a volume to a place, each with what a node may have instead.
_PLACES = {
    "topology.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}
_UNPLACED = NodeTerm(
    match_expressions=tuple(Requirement(key=key, operator="DoesNotExist") for key in _PLACES)
)


@dataclass(frozen=True, slots=True)
class Claimed:
    volumes: tuple[NodeSelector, ...] = ()
    devices: tuple[NodeSelector, ...] = ()
    # One for each volume, named as a resource.
    attachments: tuple[str, ...] = ()
    problem: str = ""


_NOTHING = Claimed()


def has_claims(pod: Pod) -> bool:
    spec = pod.spec
    return bool(spec.volumes or spec.resource_claims or pod.status.extended_resource_claim_status)


class Claims:
    def __init__(self, view: View, pods: Sequence[Pod]) -> None:
        self._view = view
        self._users = Counter(key for pod in pods if pod.spec.volumes for key in _claim_keys(pod))
        self._mounted: set[tuple[str, str]] = set()

    def of(self, pod: Pod) -> Claimed:
        if not has_claims(pod):
            return _NOTHING
        spec = pod.spec
        problems: list[str] = []
        volumes = list(self._volumes(pod, problems))
        self._mounted.update((volume.name, spec.node_name) for volume in volumes)
        disks: list[Volume | VolumeSpec] = [each for each in spec.volumes if each.is_inline_disk]
        if disks:
            problems.append("mounts a disk without a claim")
        disks += (volume.spec for volume in volumes)
        return Claimed(
            tuple(each for volume in volumes for each in _reachable_from(volume, problems)),
            tuple(self._devices(pod, problems)),
            tuple(sorted(ATTACHMENTS + driver for disk in disks if (driver := _driver(disk)))),
            problems[0] if problems else "",
        )

    def attach_limits(self) -> Iterator[tuple[str, str, int]]:
        """Yield a node, a resource and its amount. Call it after `of` for every pod."""
        unused: Counter[tuple[str, str]] = Counter()
        for attachment in self._view.list(VolumeAttachment):
            name, node = attachment.spec.source.persistent_volume_name, attachment.spec.node_name
            volume = self._view.get(PersistentVolume, name)
            if volume and (name, node) not in self._mounted:
                unused[node, _driver(volume.spec)] += 1
        for host in self._view.list(CSINode):
            for driver in host.spec.drivers or ():
                if (limit := driver.allocatable.count) is not None:
                    left = limit - unused[host.name, driver.name]
                    yield host.name, ATTACHMENTS + driver.name, left

    def _volumes(self, pod: Pod, problems: list[str]) -> Iterator[PersistentVolume]:
        for key in _claim_keys(pod):
            claim = self._view.get(PersistentVolumeClaim, *key)
            volume = self._view.get(PersistentVolume, claim.spec.volume_name) if claim else None
            if claim is None or volume is None:
                problems.append(f"has the claim {key.name}, whose volume is not known")
                continue
            modes = {*(volume.spec.access_modes or claim.spec.access_modes)}
            if self._users[key] > 1 and not modes & {"ReadWriteMany", "ReadOnlyMany"}:
                problems.append(f"shares the claim {key.name}, which only one node can mount")
            yield volume

    def _devices(self, pod: Pod, problems: list[str]) -> Iterator[NodeSelector]:
        if pod.status.extended_resource_claim_status:
            problems.append("has an extended resource that a device claim provides")
        made = {each.name: each.resource_claim_name for each in pod.status.resource_claim_statuses}
        for wanted in pod.spec.resource_claims:
            name = wanted.resource_claim_name or made.get(wanted.name, "")
            claim = self._view.get(ResourceClaim, name, pod.metadata.namespace)
            if claim is None or claim.status.allocation is None:
                problems.append(f"has the device claim {wanted.name}, whose devices are not known")
            elif (selector := claim.status.allocation.node_selector) is not None:
                yield from _read_selector(selector, f"ResourceClaim {name}", problems)


def _claim_keys(pod: Pod) -> list[Key]:
    names = {
        each.persistent_volume_claim.claim_name
        if each.persistent_volume_claim
        else f"{pod.name}-{each.name}"
        for each in pod.spec.volumes
        if not each.is_inline_disk
    }
    return [Key(name, pod.metadata.namespace) for name in sorted(names)]


def _driver(disk: Volume | VolumeSpec) -> str:
    if isinstance(disk, VolumeSpec) and disk.csi:
        return disk.csi.driver
    return next((name for field, name in _DRIVERS.items() if getattr(disk, field) is not None), "")


def _reachable_from(volume: PersistentVolume, problems: list[str]) -> Iterator[NodeSelector]:
    if (required := volume.spec.node_affinity.required) is not None:
        yield from _read_selector(required, f"PersistentVolume {volume.name}", problems)
    for key, successor in _PLACES.items():
        if places := volume.metadata.labels.get(key):
            values = tuple(places.split("__"))
            there = (Requirement(key=key, operator="In", values=values),)
            relabelled = (
                Requirement(key=key, operator="DoesNotExist"),
                Requirement(key=successor, operator="In", values=values),
            )
            terms = (NodeTerm(match_expressions=each) for each in (there, relabelled))
            yield NodeSelector(node_selector_terms=(*terms, _UNPLACED))


def _read_selector(given: Json, owner: str, problems: list[str]) -> Iterator[NodeSelector]:
    try:
        selector, unknown = read_part(given, NodeSelector, "nodeSelector")
    except InputError as error:
        problems.append(f"uses {owner}, which is invalid: {error}")
        return
    if unknown:
        problems.append(f"uses {owner}, whose {unknown} is not understood")
    yield selector
