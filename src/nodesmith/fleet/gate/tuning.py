"""Whether a node is tuned, by tuning's own decisions. No I/O."""

from nodesmith.fleet.gate.waits import Surroundings
from nodesmith.kube.core import OS_LABEL, Node
from nodesmith.kube.errors import UnknownStateError
from nodesmith.kube.view import Index
from nodesmith.runtime.conditions import find
from nodesmith.tuning.api import (
    APPLIED,
    BOOTCMDLINE_DEPS_ANNOTATION,
    DEGRADED,
    DRIFTED,
    Profile,
    Tuned,
)
from nodesmith.tuning.defaults import Management
from nodesmith.tuning.kernel.published import Published, Undecided, arguments_for
from nodesmith.tuning.openshift import MachineConfig
from nodesmith.tuning.profiles import Progress, progress_of
from nodesmith.tuning.reboots.api import NodeBoot
from nodesmith.tuning.reboots.verdict import would_reboot
from nodesmith.tuning.recommend import Hold, Release, recommend


def why_unchecked(around: Surroundings) -> str:
    """Say why no node is waited for, if that is so."""
    if "tuning" not in around.areas:
        return "the tuning area is off"
    if not (around.view.serves(Tuned) or around.view.serves(Profile)):
        return "the cluster has no Tuned API"
    if around.revision().management is not Management.MANAGED:
        return "Tuned default's managementState is not Managed"
    return ""


def why_untuned(around: Surroundings, node: Node) -> str:
    if why_unchecked(around) or node.metadata.labels.get(OS_LABEL) != "linux":
        return ""
    if doubt := around.revision().doubt:
        raise UnknownStateError(doubt)
    decision = around.rollouts().decide(node, recommend(around.view, node, around.revision()))
    if isinstance(decision, Hold):
        return f"it gets no profile: {decision.reason}"
    if not isinstance(decision, Release):
        name = decision.spec.config.tuned_profile
        profile = around.view.get(Profile, node.name, around.settings.tuning.namespace)
        if profile is None or profile.spec != decision.spec or _is_inherited(profile, node):
            return f"profile {name} is not applied yet"
        if progress_of(profile) is not Progress.APPLIED:
            return drift_of(profile) or f"profile {name} is not applied yet{_cause(profile)}"
    return _why_unbooted(around, node)


def drift_of(profile: Profile) -> str:
    """Say what the node's agent finds wrong with its tuning."""
    for aspect in (DEGRADED, DRIFTED):
        found = find(profile.status.conditions, aspect) if profile.status else None
        if found and found.status == "True":
            return f"its Profile is {aspect}: {found.message}"
    return ""


DRIFTED_PROFILES = Index(Profile, lambda profile: ("",) if drift_of(profile) else ())


def _cause(profile: Profile) -> str:
    applied = find(profile.status.conditions, APPLIED) if profile.status else None
    return f": {applied.message}" if applied and applied.status == "False" else ""


def _is_inherited(profile: Profile, node: Node) -> bool:
    """An earlier node of this name may have left it. The agent annotates the Node that it tunes."""
    made, joined = profile.metadata.creation_timestamp, node.metadata.creation_timestamp
    is_older = bool(made and joined and made < joined)
    return is_older and BOOTCMDLINE_DEPS_ANNOTATION not in node.metadata.annotations


def _why_unbooted(around: Surroundings, node: Node) -> str:
    view, settings = around.view, around.settings.tuning
    is_ours = settings.reboots.covers(node.metadata.labels) and not settings.hosted.enabled
    if not is_ours or view.serves(MachineConfig):
        return ""
    # A node is rebooted only by a revision that has proved itself.
    proven = next((stage.good for stage in around.rollouts().of(node) if stage.good), None)
    answer = arguments_for(view, node, proven or around.revision(), settings.namespace)
    if isinstance(answer, Undecided):
        return f"its kernel arguments are not known: {answer.reason}"
    if not (isinstance(answer, Published) and answer.arguments):
        return ""
    boot = view.get(NodeBoot, node.name, settings.namespace)
    if boot and all(owner.uid != node.metadata.uid for owner in boot.metadata.owner_references):
        boot = None
    verdict = would_reboot(node, boot, answer.arguments, settings.reboots)
    if verdict.state == "Current":
        return "its reboot is not over" if boot and boot.spec.turn else ""
    return f"kernel arguments: {verdict.reason}"
