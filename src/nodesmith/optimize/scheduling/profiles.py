"""All that the scheduler sees in a pod. Pods that it cannot tell apart share one Profile."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

import numpy as np

from nodesmith.errors import InputError
from nodesmith.kube.view import View
from nodesmith.optimize.kinds import Pod
from nodesmith.optimize.kinds.pod import PodSpec
from nodesmith.optimize.scheduling.claims import Claimed, Claims, has_claims
from nodesmith.optimize.scheduling.constraints import (
    Constraints,
    beyond_the_model,
    read_constraints,
)
from nodesmith.optimize.scheduling.nodes import Mask, NodeTable, Numbers
from nodesmith.optimize.scheduling.ties import Ties
from nodesmith.optimize.scheduling.topology import Draft, HostPort, Topology, host_ports
from nodesmith.optimize.workloads import effective_requests

# More than any node has, and small enough for sums of many not to overflow.
UNLIMITED = 2**50

_Requests = frozenset[tuple[str, int]]
_ALL_BUT_THE_NODE = attrgetter(*(each for each in PodSpec.__struct_fields__ if each != "node_name"))


@dataclass(frozen=True, slots=True, eq=False)
class Reach:
    """The nodes that a pod could use if no other pod were there."""

    nodes: Mask
    # Each rule, with the nodes that it allows.
    filters: tuple[tuple[str, Mask], ...] = ()
    # Why the model cannot say, as the end of a sentence about the pod. Then there are no nodes.
    problem: str = ""


@dataclass(slots=True, eq=False)
class Profile:
    # By resource, in the order of `Profiles.resources`.
    demand: Numbers
    # The same, but far below zero for a resource that it does not ask for, and so cannot lack.
    need: Numbers
    # The same again, as the number and the amount of each resource that it asks for.
    asks: tuple[tuple[int, int], ...]
    reach: Reach
    ties: Ties
    # Its place in an order that depends neither on pods' names nor on where they are.
    rank: int = 0


@dataclass(slots=True, eq=False)
class _Siblings:
    """Pods that differ at most in their size and their claims."""

    sample: Pod
    rules: Constraints
    draft: Draft
    problem: str


_Reading = tuple[_Requests, _Siblings, Reach]


class Profiles:
    """Raises InputError, naming the pod, for what the API server would have refused."""

    def __init__(
        self, view: View, table: NodeTable, mobile: Sequence[Pod], fixed: Sequence[Pod]
    ) -> None:
        self._table = table
        self._topology = Topology(view, table)
        self.claims = Claims(view, [*mobile, *fixed])
        self._nowhere = Reach(~table.all)
        # A pod shares its parts with its siblings, so their ids make cheap keys.
        self._sizes: dict[Hashable, tuple[_Requests, frozenset[HostPort]]] = {}
        self._rules: dict[Hashable, Constraints] = {}
        self._siblings: dict[Hashable, _Siblings] = {}
        self._reaches: dict[Hashable, Reach] = {}
        moving = self._read_runs(mobile, may_move=True)
        staying = self._read_runs(fixed, may_move=False)
        read = dict.fromkeys(reading for reading, _ in moving + staying)
        self.resources = sorted({name for requests, _, _ in read for name, _ in requests})
        profiles = self._finish(read)
        self.mobile = [each for reading, count in moving for each in [profiles[reading]] * count]
        self.fixed = [each for reading, count in staying for each in [profiles[reading]] * count]

    def _read_runs(self, pods: Sequence[Pod], *, may_move: bool) -> list[tuple[_Reading, int]]:
        """Read only the first of each run of like pods, and count them."""
        runs = (list(run) for _, run in groupby(pods, _looks))
        return [(self._read(run[0], may_move=may_move), len(run)) for run in runs]

    def _read(self, pod: Pod, *, may_move: bool) -> _Reading:
        try:
            requests, ports = self._size(pod)
            siblings = self._siblings_of(pod, ports, may_move=may_move)
            claimed = self.claims.of(pod)
        except InputError as error:
            raise InputError(f"Pod {pod.key}: {error}") from None
        if claimed.attachments:
            requests |= frozenset(Counter(claimed.attachments).items())
        return requests, siblings, self._reach(siblings, claimed) if may_move else self._nowhere

    def _size(self, pod: Pod) -> tuple[_Requests, frozenset[HostPort]]:
        spec, status = pod.spec, pod.status
        key = (
            id(spec.containers),
            id(spec.init_containers),
            id(spec.overhead or None),
            id(spec.resources),
            spec.host_network,
            id(status.container_statuses),
            id(status.init_container_statuses),
            id(pod.condition("PodResizePending")),
        )
        if key not in self._sizes:
            requests = effective_requests(pod) | {"pods": 1}
            asked = ((name, min(amount, UNLIMITED)) for name, amount in requests.items() if amount)
            self._sizes[key] = (frozenset(asked), host_ports(spec))
        return self._sizes[key]

    def _siblings_of(self, pod: Pod, ports: frozenset[HostPort], *, may_move: bool) -> _Siblings:
        spec, metadata = pod.spec, pod.metadata
        given = (id(spec.affinity or None), id(spec.topology_spread_constraints))
        if given not in self._rules:
            self._rules[given] = read_constraints(spec)
        rules = self._rules[given]
        problem = beyond_the_model(spec) if may_move else ""
        key = (
            metadata.namespace,
            tuple(metadata.labels.items()),
            metadata.deletion_timestamp is None,
            ports,
            # Every daemon pod has a node affinity of its own, which matters to nobody else.
            (given, id(spec.node_selector or None), id(spec.tolerations), problem)
            if may_move
            else (rules.affinity or rules.anti_affinity) and id(rules),
        )
        if key not in self._siblings:
            draft = self._topology.draft(pod, rules, ports)
            if rules.unknown and not problem:
                problem = f"has {rules.unknown}, which is not understood"
            if may_move and not problem:
                try:
                    self._topology.add_spread(pod, rules, draft)
                except InputError as error:
                    problem = f"has an invalid selector: {error}"
            self._siblings[key] = _Siblings(pod, rules, draft, problem)
        return self._siblings[key]

    def _reach(self, siblings: _Siblings, claimed: Claimed) -> Reach:
        problem = siblings.problem or claimed.problem
        key = (siblings, claimed.volumes, claimed.devices, problem)
        if key not in self._reaches:
            try:
                filters = () if problem else self._filters(siblings, claimed)
            except InputError as error:
                filters, problem = (), f"has an invalid selector: {error}"
            content = (problem, *((rule, id(mask)) for rule, mask in filters))
            if content not in self._reaches:
                nodes = np.all([mask for _, mask in filters], axis=0) if filters else None
                self._reaches[content] = Reach(
                    self._nowhere.nodes if nodes is None else nodes, filters, problem
                )
            self._reaches[key] = self._reaches[content]
        return self._reaches[key]

    def _filters(self, siblings: _Siblings, claimed: Claimed) -> tuple[tuple[str, Mask], ...]:
        table, spec, rules = self._table, siblings.sample.spec, siblings.rules
        keys = {each.topology_key for each in rules.spread}
        keys |= {each.topology_key for each in rules.affinity}
        return (
            ("not ready", table.working),
            ("taint or cordon", table.tolerated(spec.tolerations, cordons=True)),
            ("node selector or affinity", table.selected(spec.node_selector, rules.nodes)),
            *((f"no label {key}", table.labelled(key)) for key in sorted(keys)),
            *(("volume topology", table.selected({}, each)) for each in claimed.volumes),
            *(("allocated devices", table.selected({}, each)) for each in claimed.devices),
        )

    def _finish(self, read: Iterable[_Reading]) -> dict[_Reading, Profile]:
        ties = {
            each: self._topology.finish(each.sample, each.draft) for each in self._siblings.values()
        }
        distinct: dict[tuple[_Requests, Ties, Reach], Profile] = {}
        profiles = {}
        for requests, siblings, reach in read:
            key = (requests, ties[siblings], reach)
            if (profile := distinct.get(key)) is None:
                amounts = dict(requests)
                demand, need = (
                    np.array([amounts.get(name, absent) for name in self.resources], dtype=np.int64)
                    for absent in (0, -(2**62))
                )
                asks = tuple(pair for pair in enumerate(demand.tolist()) if pair[1])
                profile = distinct[key] = Profile(demand, need, asks, reach, ties[siblings])
            profiles[requests, siblings, reach] = profile
        for rank, profile in enumerate(sorted(distinct.values(), key=lambda p: p.demand.tolist())):
            profile.rank = rank
        return profiles


def _looks(pod: Pod) -> object:
    """Return all that a pod's profile depends on. Shared parts are compared at a glance."""
    metadata, status = pod.metadata, pod.status
    return (
        metadata.namespace,
        metadata.labels,
        metadata.deletion_timestamp,
        has_claims(pod) and metadata.name,
        _ALL_BUT_THE_NODE(pod.spec),
        status.container_statuses,
        status.init_container_statuses,
        pod.condition("PodResizePending"),
    )
