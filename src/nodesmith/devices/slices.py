"""A node's ResourceSlices: what they should hold, and the writes that get them there. No I/O."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import msgspec

from nodesmith.devices.api.policy import DRIVER, Attribute
from nodesmith.devices.device import Device
from nodesmith.kube.core import Node
from nodesmith.kube.meta import (
    Json,
    Model,
    Object,
    OwnerReference,
    Resource,
    controller_reference,
    to_json,
)

DEVICES_PER_SLICE = 128
# Of a node's name, what leaves a prefix of a valid length. The server keeps still less.
_NAME_LENGTH = 63


class Entry(Model):
    name: str
    attributes: Mapping[str, Attribute] = {}
    # Never ours, and read only so that they are removed again. Other fields are not compared,
    # or a default that a later server fills in would be fought for ever.
    capacity: Json | None = None
    taints: tuple[Json, ...] | None = None
    allow_multiple_allocations: bool = False


class Pool(Model):
    name: str
    generation: int = 0
    resource_slice_count: int = 0


class SliceSpec(Model):
    driver: str
    node_name: str = ""
    pool: Pool
    # Kept as JSON, which takes a fifth of the memory.
    devices: msgspec.Raw = msgspec.Raw(b"null")


class ResourceSlice(Object):
    resource: ClassVar = Resource(
        "resource.k8s.io/v1", "ResourceSlice", "resourceslices", namespaced=False
    )
    spec: SliceSpec

    @property
    def entries(self) -> list[Entry]:
        entries: list[Entry] | None = msgspec.json.decode(
            self.spec.devices, type=list[Entry] | None
        )
        return entries or []


@dataclass(frozen=True, slots=True)
class Writes:
    """The deletions go last, so that the node is never without a pool."""

    create: Sequence[Json]
    # Whole objects, which cost the server two fifths less than patches do.
    update: Sequence[Json]
    delete: Sequence[ResourceSlice]


def writes_for(
    node: Node, devices: Mapping[str, Device], found: Collection[ResourceSlice]
) -> Writes:
    """`found` has all of this driver's slices on the node, whoever made them."""
    entries = [Entry(name=name, attributes=devices[name].attributes) for name in sorted(devices)]
    starts = range(0, len(entries) or 1, DEVICES_PER_SLICE)
    wanted = [entries[start : start + DEVICES_PER_SLICE] for start in starts]
    owner = owner_of(node)
    ours = [each for each in found if each.spec.pool.name == node.name]
    kept = _by_index(ours, len(wanted))
    right = {
        each.name for index, each in kept.items() if _holds(each, wanted[index], len(wanted), owner)
    }
    generation = _generation(ours, kept, right, len(wanted))
    pool = Pool(name=node.name, generation=generation, resource_slice_count=len(wanted))
    create, update = [], []
    for index, content in enumerate(wanted):
        name = f"{_prefix(index)}{DRIVER}-{node.name[:_NAME_LENGTH].rstrip('.')}-"
        metadata = {"generateName": name, "ownerReferences": [owner]}
        spec = {"driver": DRIVER, "nodeName": node.name, "pool": pool, "devices": content}
        if (current := kept.get(index)) is None:
            create.append({"metadata": metadata, "spec": spec})
        elif current.name not in right or current.spec.pool.generation != generation:
            update.append({"metadata": to_json(current.metadata) | metadata, "spec": spec})
    staying = {each.name for each in kept.values()}
    return Writes(create, update, [each for each in found if each.name not in staying])


def owner_of(node: Node) -> OwnerReference:
    # Blocking the Node's deletion would take a right to its finalizers.
    return controller_reference(node, blocking=False)


def _prefix(index: int) -> str:
    return f"{index:05x}-"


def _by_index(slices: Collection[ResourceSlice], count: int) -> dict[int, ResourceSlice]:
    """Of several with one index, that of the highest generation stays."""
    ranked = sorted(slices, key=lambda each: (each.spec.pool.generation, each.name))
    return {
        index: each
        for each in ranked
        for index in range(count)
        if each.name.startswith(_prefix(index))
    }


def _holds(found: ResourceSlice, entries: list[Entry], count: int, owner: OwnerReference) -> bool:
    return (
        found.spec.pool.resource_slice_count == count
        and found.metadata.owner_references == (owner,)
        and found.entries == entries
    )


def _generation(
    ours: Collection[ResourceSlice],
    kept: Mapping[int, ResourceSlice],
    right: Collection[str],
    count: int,
) -> int:
    """The scheduler uses a pool only when its highest generation is whole, so it sees no mix."""
    highest = max((each.spec.pool.generation for each in ours), default=0)
    newest = [each for each in ours if each.spec.pool.generation == highest]
    wrong = [each for each in newest if each.name not in right]
    is_one_update = (
        len(wrong) == 1
        and len(newest) == count
        and {each.name for each in newest} == {each.name for each in kept.values()}
        and wrong[0].spec.pool.resource_slice_count == count
    )
    # With nothing wrong, an interrupted generation is finished rather than begun again.
    return highest if highest > 0 and (is_one_update or not wrong) else highest + 1
