"""What several policies, taken together, ask of one physical function.

The rules are sriov-network-operator's, so that its users keep the VFs that they have.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from nodesmith.devices.api.node import Function
from nodesmith.devices.api.node_policy import NodePolicySpec, SriovNetworkNodePolicy
from nodesmith.devices.vfs.policies import vf_ranges


@dataclass(frozen=True, slots=True)
class Group:
    """Some VFs, and the policy that decides their driver and MTU."""

    policy: str
    spec: NodePolicySpec
    ranges: tuple[range, ...]

    def overlaps(self, other: "Group") -> bool:
        return any(
            mine.start < theirs.stop and theirs.start < mine.stop
            for mine in self.ranges
            for theirs in other.ranges
        )


@dataclass(frozen=True, slots=True)
class Wanted:
    num_vfs: int
    # The least that the physical function may have.
    mtu: int
    # The strongest policy's comes first.
    groups: tuple[Group, ...]
    # Why, by name, for each policy that has no VFs here.
    lost: Mapping[str, str]

    @property
    def is_external(self) -> bool:
        return any(group.spec.externally_managed for group in self.groups)

    def group_of(self, vf: int) -> Group | None:
        return next((each for each in self.groups if any(vf in ids for ids in each.ranges)), None)


def merge(policies: Iterable[SriovNetworkNodePolicy], function: Function) -> Wanted | None:
    """Lay usable policies that select a function over each other, the weakest first."""
    wanted: Wanted | None = None
    for policy in sorted(policies, key=lambda each: (-each.spec.priority, each.name)):
        if (spec := policy.spec).num_vfs:
            group = Group(policy.name, spec, vf_ranges(spec, function))
            wanted = (
                _over(wanted, group) if wanted else Wanted(spec.num_vfs, spec.mtu, (group,), {})
            )
    return wanted


def _over(below: Wanted, top: Group) -> Wanted:
    lost = {each.policy: why for each in below.groups if (why := _defeat(each, top))}
    kept = tuple(each for each in below.groups if each.policy not in lost)
    num_vfs, mtu = top.spec.num_vfs, top.spec.mtu
    if kept or below.groups[0].spec.priority == top.spec.priority:
        num_vfs, mtu = max(num_vfs, below.num_vfs), max(mtu, below.mtu)
    return Wanted(num_vfs, mtu, (top, *kept), {**below.lost, **lost})


def _defeat(group: Group, top: Group) -> str:
    is_tie = group.spec.priority == top.spec.priority
    edge = "the same priority and a later name" if is_tie else "a lower priority number"
    if group.overlaps(top):
        return f"{top.policy} wants some of the same VFs, and has {edge}"
    if top.spec.resource_name and group.spec.resource_name == top.spec.resource_name:
        return f"{top.policy} has the same resourceName, and {edge}"
    return ""
