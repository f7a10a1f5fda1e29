"""What people and other controllers have asked to be left alone. No I/O.

Each function returns the reason, as the end of a sentence about the object, or "" if none.
"""

from nodesmith.kube.core import ROLE_LABEL_PREFIX
from nodesmith.kube.meta import Object
from nodesmith.optimize.kinds import Node, Pod
from nodesmith.optimize.settings import OptimizeSettings

_DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
_UNCONTROLLED = {"kubeturbo.io/controllable": "false", "kubeturbo.io/monitored": "false"}
_POD_MARKS = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", **_UNCONTROLLED}
_NODE_MARKS = {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true", **_UNCONTROLLED}
_KARPENTER_LABELS = ("karpenter.sh/nodepool", "karpenter.sh/provisioner-name")
_AUTOSCALER_TAINT = "ToBeDeletedByClusterAutoscaler"


def pod_protection(pod: Pod, settings: OptimizeSettings) -> str:
    """Say why the pod must not be disrupted."""
    if not pod.metadata.annotations:
        return ""
    return "is a mirror pod" if pod.is_mirror else _marked(pod, _POD_MARKS)


def node_protection(node: Node, settings: OptimizeSettings) -> str:
    """Say why the node must not be freed."""
    labels = node.metadata.labels
    for role in settings.consolidation.protected_roles:
        if ROLE_LABEL_PREFIX + role in labels or labels.get("kubernetes.io/role") == role:
            return f"has the role {role}"
    owners = {owner.api_version.partition("/")[0] for owner in node.metadata.owner_references}
    if "karpenter.sh" in owners or any(label in labels for label in _KARPENTER_LABELS):
        return "belongs to Karpenter"
    if any(taint.key == _AUTOSCALER_TAINT for taint in node.spec.taints):
        return "is being removed by the cluster autoscaler"
    return _marked(node, _NODE_MARKS)


def _marked(subject: Object, marks: dict[str, str]) -> str:
    annotations = subject.metadata.annotations
    # Whatever else it says, it was put there to protect.
    if annotations.get(_DO_NOT_DISRUPT, "false").lower() != "false":
        return f"is annotated {_DO_NOT_DISRUPT}"
    for key, value in marks.items():
        if annotations.get(key, "").lower() == value:
            return f"is annotated {key}={value}"
    return ""
