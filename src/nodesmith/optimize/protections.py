"""What people and other controllers have asked to be left alone. No I/O.

A protection is the end of a sentence about the object, or "" if there is none.
"""

from collections.abc import Iterable

from nodesmith.disruption.gating import gate_among
from nodesmith.kube.core import ROLE_LABEL_PREFIX
from nodesmith.kube.meta import Labels, Object
from nodesmith.kube.view import Index, View
from nodesmith.optimize.api.action import ActionSpec, Target
from nodesmith.optimize.api.policy import PolicyBinding
from nodesmith.optimize.detectors import (
    is_declared_daemon,
    is_declared_protected,
    is_system_namespace,
)
from nodesmith.optimize.kinds import Node, Pod
from nodesmith.optimize.kinds.neighbours import (
    VPAS_BY_TARGET,
    HorizontalPodAutoscaler,
    VerticalPodAutoscaler,
    target_key,
)
from nodesmith.optimize.modes import UNRESTRICTED, Allowance, most_cautious
from nodesmith.optimize.pools.survey import Pool
from nodesmith.optimize.settings import OptimizeSettings
from nodesmith.optimize.sources import installer_of, source_ceiling
from nodesmith.optimize.workloads import find_controller, pods_of, workload_of
from nodesmith.runtime.pause import HANDS_OFF_LABEL, hands_off

_DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
_UNCONTROLLED = {"kubeturbo.io/controllable": "false", "kubeturbo.io/monitored": "false"}
_POD_MARKS = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", **_UNCONTROLLED}
_NODE_MARKS = {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true", **_UNCONTROLLED}
_KARPENTER_LABELS = ("karpenter.sh/nodepool", "karpenter.sh/provisioner-name")
_AUTOSCALER_TAINT = "ToBeDeletedByClusterAutoscaler"
_HANDS_OFF = Index(Node, lambda node: ("yes",) if hands_off(node) else ())


def pod_protection(pod: Pod, settings: OptimizeSettings) -> str:
    """Say why the pod must not be disrupted."""
    if not pod.metadata.annotations:
        return ""
    return "is a mirror pod" if pod.is_mirror else _marked(pod, _POD_MARKS)


def any_protection(pods: Iterable[Pod], settings: OptimizeSettings) -> str:
    """Name the first of the pods that must not be disrupted. This is a whole sentence."""
    for pod in pods:
        if protection := pod_protection(pod, settings):
            return f"pod {pod.name} {protection}"
    return ""


def owner_protection(view: View, pod: Pod) -> str:
    """Say why the pod's workload wants none of its pods touched."""
    workload = find_controller(view, workload_of(view, pod))
    mark = _annotated(workload.metadata.annotations, _UNCONTROLLED) if workload else ""
    return mark and f"belongs to a workload that {mark}"


def node_protection(node: Node, settings: OptimizeSettings, *, is_advice: bool = False) -> str:
    """Say why the node must not be freed or, with `is_advice`, even be called spare."""
    labels = node.metadata.labels
    if hands_off(node):
        return f"has the label {HANDS_OFF_LABEL}"
    if gate_among(node.spec.taints):
        return "waits at its readiness gate"
    for role in settings.consolidation.protected_roles:
        if ROLE_LABEL_PREFIX + role in labels or labels.get("kubernetes.io/role") == role:
            return f"has the role {role}"
    if is_declared_protected(node, settings):
        return "is protected by optimize.detectors"
    owners = {owner.api_version.partition("/")[0] for owner in node.metadata.owner_references}
    is_karpenters = "karpenter.sh" in owners or any(label in labels for label in _KARPENTER_LABELS)
    if is_karpenters and not is_advice:
        return "belongs to Karpenter"
    if any(taint.key == _AUTOSCALER_TAINT for taint in node.spec.taints):
        return "is being removed by the cluster autoscaler"
    return _marked(node, _NODE_MARKS)


def pod_out_of_reach(view: View, pod: Pod) -> str:
    """Say that the pod's node is out of our hands, if it is. This is a whole sentence."""
    reason = hands_off(view.get(Node, pod.spec.node_name)) if pod.spec.node_name else ""
    return reason and f"pod {pod.key} stays as it is, since {reason}"


def out_of_reach(view: View, spec: ActionSpec) -> str:
    """The same for any node or pod that an Action would touch."""
    pods: list[Pod | None] = []
    if spec.type == "RemoveNode":
        return hands_off(view.get(Node, spec.target.name))
    if spec.type == "Move":
        pods = [view.get(Pod, move.pod, move.namespace) for move in spec.moves]
    # Which pod a workload loses, or replaces first, is its controller's choice.
    shrinks = spec.type == "Scale" and spec.replicas and spec.replicas.after < spec.replicas.before
    if shrinks or spec.type == "Resize":
        pods = [*pods_of(view, spec.target)]
    # In most clusters no node has the label, and then no pod's node need be looked up.
    if not (pods and (view.lookup(_HANDS_OFF, "yes") or view.unreadable(Node))):
        return ""
    reasons = (pod_out_of_reach(view, pod) for pod in pods if pod and not pod.is_finished)
    return min(filter(None, reasons), default="")


def move_ceiling(view: View, pod: Pod, settings: OptimizeSettings) -> Allowance:
    """Return the most that the settings can allow for a Move of this one pod."""
    if protection := pod_protection(pod, settings) or owner_protection(view, pod):
        return Allowance("Disabled", f"pod {pod.key} {protection}")
    if is_declared_daemon(pod, settings):
        return Allowance("Disabled", f"pod {pod.key} counts as a daemon")
    return _namespace_ceiling(pod.metadata.namespace, settings)


def pool_ceiling(pool: Pool, settings: OptimizeSettings) -> Allowance:
    """Bounds say that a pool's size is left to a scaler. Otherwise its source would reset it."""
    metadata = pool.group.metadata
    if settings.consolidation.pool_namespace not in ("", metadata.namespace):
        return Allowance("Recommend", f"{pool} is outside optimize.consolidation.poolNamespace")
    installer = installer_of(pool.group.resource.kind, metadata)
    bound = f"{pool.api.bounds_prefix}min-size"
    if installer and bound not in metadata.annotations:
        return Allowance("Recommend", f"{pool} comes from {installer}, and lacks {bound}")
    return UNRESTRICTED


def workload_ceiling(view: View, target: Target, settings: OptimizeSettings) -> Allowance:
    """Return the most that any policy can allow for a workload's size and replicas."""
    # Siblings share one mapping.
    pods = {
        id(pod.metadata.annotations): pod for pod in pods_of(view, target) if not pod.is_finished
    }
    if any(pod.is_mirror for pod in pods.values()):
        return Allowance("Disabled", "it is a mirror pod")
    annotations = [pod.metadata.annotations for pod in pods.values()]
    if controller := find_controller(view, target):
        annotations += (controller.metadata.annotations, controller.template.metadata.annotations)
    for each in annotations:
        if each and (protection := _annotated(each, _UNCONTROLLED)):
            return Allowance("Disabled", f"it, or a pod of it, {protection}")
    for scaler in view.lookup(VPAS_BY_TARGET, target_key(target)):
        if scaler.spec.update_policy.update_mode != "Off":
            return Allowance("Recommend", f"VerticalPodAutoscaler {scaler.name} manages it")
    for kind in (PolicyBinding, HorizontalPodAutoscaler, VerticalPodAutoscaler):
        # It may be the one that forbids the change.
        for problem in view.unreadable(kind, target.namespace):
            return Allowance("Recommend", problem)
    return most_cautious(
        _namespace_ceiling(target.namespace, settings), source_ceiling(view, target, settings)
    )


def _namespace_ceiling(namespace: str, settings: OptimizeSettings) -> Allowance:
    if is_system_namespace(namespace, settings):
        return Allowance("Recommend", f"{namespace} is a system namespace")
    return UNRESTRICTED


def _marked(subject: Object, marks: dict[str, str]) -> str:
    annotations = subject.metadata.annotations
    # Whatever else it says, it was put there to protect.
    if annotations.get(_DO_NOT_DISRUPT, "false").lower() != "false":
        return f"is annotated {_DO_NOT_DISRUPT}"
    return _annotated(annotations, marks)


def _annotated(annotations: Labels, marks: dict[str, str]) -> str:
    for key, value in marks.items():
        if annotations.get(key, "").lower() == value:
            return f"is annotated {key}={value}"
    return ""
