"""A cluster in which pods can be taken off nodes and put on others."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from nodesmith.errors import InputError
from nodesmith.kube.errors import UnknownStateError
from nodesmith.kube.view import View
from nodesmith.optimize.kinds import Node, Pod
from nodesmith.optimize.scheduling.claims import ATTACHMENTS
from nodesmith.optimize.scheduling.nodes import Mask, NodeTable, Numbers
from nodesmith.optimize.scheduling.profiles import UNLIMITED, Profile, Profiles
from nodesmith.optimize.workloads import whole_amounts

# The kubelet's default, for a manifest that does not say.
_DEFAULT_PODS = 110


def place_of(pod: Pod) -> str:
    """Return the node on which the pod takes room, if any."""
    return "" if pod.is_finished else pod.spec.node_name or pod.status.nominated_node_name


class Cluster:
    """Nodes are numbers here. Only the `mobile` pods can be placed; their profiles are in order."""

    def __init__(self, view: View, mobile: Sequence[Pod], fixed: Sequence[Pod]) -> None:
        for problem in view.unreadable(Pod):
            raise UnknownStateError(f"the room on its node is not known: {problem}")
        self.table = NodeTable(view.list(Node))
        self.nodes = self.table.nodes
        self.numbers = self.table.by_name.numbers
        profiles = Profiles(view, self.table, mobile, fixed)
        self.profiles = profiles.mobile
        self.resources = profiles.resources
        # By resource, then by node.
        self.free: Numbers = self._allocatable()
        for name, resource, limit in profiles.claims.attach_limits():
            if name in self.numbers and resource in self.resources:
                self.free[self.resources.index(resource), self.numbers[name]] = min(
                    limit, UNLIMITED
                )
        # The same memory. For a single node, numpy takes several times as long.
        self._free_rows = [row.data for row in self.free]
        # The nodes that are to remain. No pod is placed on another.
        self.staying: Mask = self.table.all.copy()
        self._fill([*mobile, *fixed], profiles.mobile + profiles.fixed)

    def add(self, profile: Profile, node: int) -> None:
        for resource, amount in profile.asks:
            self._free_rows[resource][node] -= amount
        for tally in profile.ties.joins:
            tally.change(node, 1)

    def remove(self, profile: Profile, node: int) -> None:
        for resource, amount in profile.asks:
            self._free_rows[resource][node] += amount
        for tally in profile.ties.joins:
            tally.change(node, -1)

    def hosts(self, profile: Profile) -> Mask:
        """Return the nodes on which the scheduler could put such a pod now."""
        mask = profile.reach.nodes & self.staying
        for resource, amount in profile.asks:
            mask &= self.free[resource] >= amount
        for _, allowed in profile.ties.filters(self.staying):
            mask &= allowed
        return mask

    def takes(self, profile: Profile, node: int) -> bool:
        """The same as `hosts`, for one node."""
        for resource, amount in profile.asks:
            if self._free_rows[resource][node] < amount:
                return False
        return self.permits(profile, node)

    def permits(self, profile: Profile, node: int) -> bool:
        """Whether nothing but a lack of room could keep such a pod off the node."""
        is_open = bool(self.staying[node] and profile.reach.nodes[node])
        return is_open and profile.ties.allow(node, self.staying)

    def objections(self, profile: Profile, among: Mask) -> Iterator[tuple[str, int]]:
        """Yield the rules that keep such a pod off these nodes, and how many each is first to."""
        room = self.free >= profile.need[:, None]
        lacking = (f"no room for more {name}" for name in self.resources)
        filters = (
            *profile.reach.filters,
            *zip(lacking, room, strict=True),
            *profile.ties.filters(self.staying),
        )
        for rule, allowed in filters:
            if count := int(np.count_nonzero(among & ~allowed)):
                yield rule, count
                among = among & allowed

    def _fill(self, pods: Sequence[Pod], profiles: Sequence[Profile]) -> None:
        """`add` each pod where it is, with one operation on `free` for all of a profile."""
        places: dict[Profile, list[int]] = defaultdict(list)
        for pod, profile in zip(pods, profiles, strict=True):
            if (node := self.numbers.get(place_of(pod))) is not None:
                places[profile].append(node)
        for profile, nodes in places.items():
            np.subtract.at(self.free.T, nodes, profile.demand)
            for tally in profile.ties.joins:
                for node in nodes:
                    tally.change(node, 1)

    def _allocatable(self) -> Numbers:
        absent = [UNLIMITED if name.startswith(ATTACHMENTS) else 0 for name in self.resources]
        amounts = np.zeros((len(self.resources), len(self.nodes)), dtype=np.int64)
        for number, node in enumerate(self.nodes):
            try:
                has = {"pods": _DEFAULT_PODS} | whole_amounts(node.allocatable)
            except InputError as error:
                raise InputError(f"Node {node.name}: status.allocatable: {error}") from None
            amounts[:, number] = [
                min(has.get(name, default), UNLIMITED)
                for name, default in zip(self.resources, absent, strict=True)
            ]
        return amounts
