"""Why a kubelet would fail a pod as a whole. No I/O."""

from typing import NamedTuple

from nodesmith.errors import InputError
from nodesmith.kube.core import Node
from nodesmith.kube.meta import Labels
from nodesmith.kube.selectors import LabelSelector, Requirement, parse_selector
from nodesmith.sandbox.node.api import NodeTerm, Pod, PodSpec

_SIGNS = {"Gt": ">", "Lt": "<"}


class Failure(NamedTuple):
    reason: str
    message: str


DEADLINE_EXCEEDED = Failure(
    "DeadlineExceeded", "Pod was active on the node longer than the specified deadline"
)
WRONG_NODE = Failure(
    "NodeAffinity", "Pod was rejected: the node does not match its affinity or selector"
)


def evicted(volume: str, limit: str) -> Failure:
    return Failure("Evicted", f'Usage of EmptyDir volume "{volume}" exceeds the limit "{limit}".')


def was_cut_off(pod: Pod) -> bool:
    """Whether a pod that a starting kubelet finds was running, and may not run again."""
    return pod.spec.restart_policy == "Never" and pod.status.phase == "Running"


def belongs_on(spec: PodSpec, node: Node) -> bool:
    """Whether the node fits the pod's selector and required affinity."""
    terms = spec.required_node_terms
    return spec.node_selector.items() <= node.metadata.labels.items() and (
        not terms or any(_matches(term, node) for term in terms)
    )


def _matches(term: NodeTerm, node: Node) -> bool:
    return (
        bool(term.match_expressions or term.match_fields)
        and all(_holds(each, node.metadata.labels) for each in term.match_expressions)
        # The only field is metadata.name, and the only other operator is NotIn.
        and all((node.name in each.values) == (each.operator == "In") for each in term.match_fields)
    )


def _holds(requirement: Requirement, labels: Labels) -> bool:
    try:
        if sign := _SIGNS.get(requirement.operator):
            return parse_selector(f"{requirement.key}{sign}{requirement.values[0]}").matches(labels)
        return LabelSelector(match_expressions=(requirement,)).matches(labels)
    except InputError:
        return False
