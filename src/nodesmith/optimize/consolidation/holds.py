"""Sorts pods into those that may move and those that stay, and says which nodes that holds."""

from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

from nodesmith.kube.meta import controller_of
from nodesmith.kube.view import View
from nodesmith.optimize.budgets import budget_holds
from nodesmith.optimize.consolidation.options import Options
from nodesmith.optimize.detectors import is_declared_daemon
from nodesmith.optimize.kinds import Node, Pod
from nodesmith.optimize.protections import node_protection, owner_protection, pod_protection
from nodesmith.optimize.scheduling.cluster import place_of
from nodesmith.optimize.scheduling.questions import is_daemon
from nodesmith.optimize.workloads import find_controller, workload_of

# Pods that agree in these are daemons, or protected, all alike.
_KINSHIP = attrgetter("metadata.namespace", "metadata.owner_references", "metadata.annotations")


@dataclass(slots=True)
class Holds:
    mobile: list[Pod] = field(default_factory=list)
    fixed: list[Pod] = field(default_factory=list)
    # Why each node that cannot be freed cannot.
    reasons: dict[str, str] = field(default_factory=dict)

    def pin(self, pod: Pod, reason: str) -> None:
        self.reasons.setdefault(place_of(pod), f"pod {pod.key} {reason}")


def find_holds(view: View, options: Options) -> Holds:
    holds = Holds()
    nodes = {node.name: _node_hold(node, options) for node in view.list(Node)}
    holds.reasons = {name: f"it {reason}" for name, reason in nodes.items() if reason}
    pods = sorted((pod for pod in view.list(Pod) if not pod.is_finished), key=_by_workload)
    budgets = budget_holds(view, pods, options.leaving)
    for _, run in groupby(pods, _KINSHIP):
        kin = list(run)
        are_daemons, protection = is_daemon(kin[0]), None
        for pod in kin:
            if (node := place_of(pod)) not in nodes:
                continue
            if (
                nodes[node]
                or are_daemons
                or pod.is_terminating
                or is_declared_daemon(pod, options.settings)
            ):
                holds.fixed.append(pod)
                continue
            if protection is None:
                protection = _owner_hold(view, pod) or pod_protection(pod, options.settings)
            reason = (
                ("" if pod.spec.node_name else "is about to be placed on it")
                or protection
                or (budgets.get(pod.key, "") if budgets else "")
            )
            if reason:
                holds.pin(pod, reason)
            (holds.fixed if reason else holds.mobile).append(pod)
    return holds


def _node_hold(node: Node, options: Options) -> str:
    if node.name in options.leaving:
        return ""
    if node.metadata.deletion_timestamp:
        return "is being deleted"
    if node.spec.unschedulable:
        return "is cordoned, and so in somebody else's hands"
    if node.is_down:
        return "is not ready"
    protection = node_protection(node, options.settings, is_advice=options.is_advice)
    return protection or options.kept.get(node.name, "")


def _owner_hold(view: View, pod: Pod) -> str:
    if controller_of(pod) is None:
        return "has no controller to replace it"
    controller = find_controller(view, workload_of(view, pod))
    if controller and controller.template.spec.node_name:
        return "has a template that names its node"
    return owner_protection(view, pod)


def _by_workload(pod: Pod) -> tuple[str, str, str]:
    """A replaced pod has another name, and should still come at much the same place."""
    metadata = pod.metadata
    owners = metadata.owner_references
    return metadata.namespace, owners[0].name if owners else "", metadata.name
