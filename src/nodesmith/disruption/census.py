"""Each NodePolicy's nodes, and which of them are out of service. No I/O.

It is kept up to date a node at a time, so that no request for a permit has to count the nodes.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from nodesmith.disruption.gating import is_gated
from nodesmith.disruption.policy.api import NodePolicy, NodePolicySpec
from nodesmith.disruption.policy.budget import Budget
from nodesmith.disruption.policy.selection import ailment, all_policies, selects
from nodesmith.disruption.policy.windows import Opening, opening
from nodesmith.kube.core import Node
from nodesmith.kube.errors import UnknownStateError
from nodesmith.kube.view import View

_MACHINE_CONFIG = "machineconfiguration.openshift.io"


@dataclass(slots=True)
class Group:
    """The nodes of one policy."""

    policy: NodePolicy
    # Why its budget cannot be used. It then allows nothing.
    problem: str
    size: int = 0
    # Those that are unhealthy, cordoned, gated or being updated, with which of these.
    absent: dict[str, str] = field(default_factory=dict)

    @property
    def budget(self) -> Budget:
        return self.policy.spec.disruption or Budget()

    @property
    def allowed(self) -> int:
        return 0 if self.problem else self.budget.allowed(self.size)

    def opening(self, at: datetime) -> Opening:
        if self.problem:
            return Opening(False)
        return opening(self.budget.windows, self.budget.time_zone, at)

    def closure(self, at: datetime) -> str:
        """Say why nothing may begin, however few nodes are out."""
        name, window = f"NodePolicy {self.policy.name}", self.opening(at)
        if self.problem:
            return f"{name} allows no disruption until it is corrected: {self.problem}"
        if self.budget.allowed(100) == 0:
            return f"{name} allows no disruption: its maxUnavailable is 0"
        if window.is_open:
            return ""
        opens = f", which opens at {window.until:%Y-%m-%d %H:%M} UTC" if window.until else ""
        return f"waiting for the maintenance window of {name}{opens}"


class Member(NamedTuple):
    policies: tuple[str, ...] = ()
    # Those of its policies that have a budget.
    budgets: tuple[str, ...] = ()
    absence: str = ""


_STRANGER = Member()


class Census:
    """With a `doubt`, it is not known which budgets there are."""

    def __init__(
        self, policies: Iterable[NodePolicy] = (), nodes: Iterable[Node] = (), doubt: str = ""
    ) -> None:
        self.doubt = doubt
        self.groups = {each.name: Group(each, _problem(each.spec)) for each in policies}
        self.has_budgets = any(each.policy.spec.disruption for each in self.groups.values())
        self._members: dict[str, Member] = {}
        for node in nodes if self.groups else ():
            self.note(node.name, node)

    def knows(self, node_name: str) -> bool:
        return node_name in self._members

    def member(self, node_name: str) -> Member:
        return self._members.get(node_name, _STRANGER)

    def note(self, name: str, node: Node | None) -> bool:
        """Take in a node's new state, or its end. Return whether that changed anything."""
        old, new = self._members.pop(name, None), node and self._describe(node)
        for policy in old.policies if old else ():
            self.groups[policy].size -= 1
            self.groups[policy].absent.pop(name, None)
        if new:
            self._members[name] = new
            for policy in new.policies:
                self.groups[policy].size += 1
                if new.absence:
                    self.groups[policy].absent[name] = new.absence
        return old != new

    def _describe(self, node: Node) -> Member:
        labels = node.metadata.labels
        its = [each.policy for each in self.groups.values() if selects(each.policy, labels)]
        return Member(
            tuple(each.name for each in its),
            tuple(each.name for each in its if each.spec.disruption),
            _absence(node),
        )


def _absence(node: Node) -> str:
    if node.spec.unschedulable:
        return ailment(node) or "cordoned"
    return ailment(node) or ("at its readiness gate" if is_gated(node) else _update(node))


def _update(node: Node) -> str:
    """OpenShift's Machine Config Operator picks a node some time before it cordons it."""
    annotations = node.metadata.annotations
    desired = annotations.get(f"{_MACHINE_CONFIG}/desiredConfig")
    is_picked = desired and desired != annotations.get(f"{_MACHINE_CONFIG}/currentConfig")
    return "being updated by the Machine Config Operator" if is_picked else ""


def census_of(view: View) -> Census:
    """Count the view's nodes. What the view cannot tell becomes the census's `doubt`."""
    try:
        policies = all_policies(view)
        return Census(policies, view.list(Node) if policies else ())
    except UnknownStateError as error:
        return Census(doubt=f"the disruption budgets are not known: {error}")


def _problem(spec: NodePolicySpec) -> str:
    """A mistake in another section does not stop the budget."""
    own = NodePolicySpec(node_selector=spec.node_selector, disruption=spec.disruption)
    return next(own.problems(), "")
