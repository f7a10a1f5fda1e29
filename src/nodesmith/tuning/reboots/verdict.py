"""Whether a node would be rebooted for some arguments, and if not, why not. No I/O."""

from collections.abc import Sequence
from typing import NamedTuple

from nodesmith.disruption.cordon import CORDONED_BY
from nodesmith.disruption.policy.selection import is_leaving
from nodesmith.kube.core import Node
from nodesmith.kube.view import Index, View
from nodesmith.runtime.pause import hands_off
from nodesmith.tuning.reboots.api import NodeBoot, NodeBootStatus, State
from nodesmith.tuning.reboots.arguments import difference, refusal
from nodesmith.tuning.reboots.settings import RebootSettings

BOOTS_BY_STATE = Index(NodeBoot, lambda boot: (boot.spec.state,))
# A budget may have room for more nodes, but they would get the arguments that this one got.
HALTING = {"Failed": "came back without its arguments", "Stuck": "is not back from its reboot"}

_KURED = "weave.works/kured-reboot-in-progress"
_PROTECTED = "karpenter.sh/do-not-disrupt"


class Verdict(NamedTuple):
    state: State
    reason: str

    @property
    def reboots(self) -> bool:
        """Whether the node gets a reboot, once its turn has come."""
        return self.state == "Waiting"


def holder_for(namespace: str) -> str:
    return f"tuning/{namespace}"


def would_reboot(
    node: Node, boot: NodeBoot | None, arguments: Sequence[str], settings: RebootSettings
) -> Verdict:
    """A node without a NodeBoot has had no arguments, and is taken to lack these."""
    status = boot.status if boot else NodeBootStatus()
    if boot and not status.boot_id:
        return Verdict("Unknown", "the node's tuning agent has not reported yet")
    if not (fault := difference(arguments, status)):
        return Verdict("Current", "")
    if status.unsupported:
        cure = "change its bootloader and reboot it yourself"
        return Verdict("Unsupported", f"reboot pending: {fault}. {status.unsupported}: {cure}")
    if not settings.covers(node.metadata.labels):
        setting = "widen tuning.reboots.nodeSelector"
        setting = setting if settings.enabled else "set tuning.reboots.enabled"
        cure = f"Change its bootloader, drain it and reboot it, or {setting}"
        return Verdict("Pending", f"reboot pending: {fault}. {cure}")
    if why := refusal(arguments, status.bootloader):
        cure = "correct the profile, or change the bootloader and reboot the node yourself"
        return Verdict("Refused", f"reboot pending, but {why}: {cure}")
    setback = boot.spec.setback if boot else None
    if setback and setback.retry_at is None and setback.arguments == tuple(arguments):
        return Verdict(
            "Failed",
            f"{setback.cause}: {fault}. No other node is rebooted until you repair and reboot it, "
            "change the arguments, leave it out of tuning.reboots.nodeSelector, or delete this "
            "NodeBoot to try again",
        )
    return Verdict("Waiting", fault)


def others_claim(node: Node, holder: str) -> str:
    """Say who else has taken charge of the node, if anybody has."""
    annotations = node.metadata.annotations
    if reason := hands_off(node):
        return reason
    if is_leaving(node):
        return "the node is being removed"
    if _KURED in annotations:
        return "kured is rebooting the node"
    if annotations.get(_PROTECTED) == "true":
        return f"the node has the annotation {_PROTECTED}"
    if node.spec.unschedulable and annotations.get(CORDONED_BY) != holder:
        return "somebody else has cordoned the node"
    return ""


def halt(view: View, namespace: str, node_name: str) -> str:
    """Say which other node's failure has stopped all reboots, if one has."""
    for state, what in HALTING.items():
        found = {each.name for each in view.lookup(BOOTS_BY_STATE, state, namespace)} - {node_name}
        if found:
            return f"node {min(found)} {what}: see its NodeBoot"
    return "another NodeBoot cannot be read" if view.unreadable(NodeBoot, namespace) else ""
