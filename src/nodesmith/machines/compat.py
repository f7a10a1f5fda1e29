"""Translates the flags of machine-controller-manager, and of its provider's sidecar."""

import ipaddress
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from nodesmith.errors import InputError
from nodesmith.kube.duration import parse_duration
from nodesmith.kube.meta import Json
from nodesmith.kube.throttle import Rate
from nodesmith.machines.settings import NO_TARGET
from nodesmith.runtime.go_flags import (
    KLOG_FLAGS,
    Reader,
    boolean,
    integer,
    ip_address,
    log_level,
    names,
    namespace_name,
    parse_flags,
    positive_number,
)

IN_CLUSTER = "inClusterConfig"

_DEFAULTS = {"namespace": "default", "port": 10258, "kube-api-qps": 20.0, "kube-api-burst": 30}
# What client-go makes of a burst of 0.
_FALLBACK_BURST = 10


def _duration(text: str) -> str:
    if parse_duration(text) <= timedelta(0):
        raise InputError("it must be longer than 0s")
    return text


# The flags that are one setting each.
SETTINGS: Mapping[str, tuple[str, Reader]] = {
    "v": ("log.level", log_level),
    "leader-elect": ("leaderElection.enabled", boolean),
    "leader-elect-lease-duration": ("leaderElection.duration", _duration),
    "leader-elect-renew-deadline": ("leaderElection.renewDeadline", _duration),
    "leader-elect-retry-period": ("leaderElection.retryPeriod", _duration),
    "namespace": ("machines.namespace", namespace_name),
    "concurrent-syncs": ("machines.workers", integer(1, 1000)),
    "machine-creation-timeout": ("machines.creationTimeout", _duration),
    "machine-health-timeout": ("machines.healthTimeout", _duration),
    "machine-drain-timeout": ("machines.drainTimeout", _duration),
    "machine-inplace-update-timeout": ("machines.inPlaceUpdateTimeout", _duration),
    "machine-preserve-timeout": ("machines.preserveTimeout", _duration),
    "machine-max-evict-retries": ("machines.maxEvictRetries", integer(0)),
    "node-conditions": ("machines.nodeConditions", names),
    "machine-pv-detach-timeout": ("machines.volumeDetachTimeout", _duration),
    "machine-pv-reattach-timeout": ("machines.volumeReattachTimeout", _duration),
    "bootstrap-token-auth-extra-groups": ("machines.bootstrapTokenGroups", names),
    "autoscaler-scaledown-annotation-during-rollout": (
        "machines.holdAutoscalerInRollouts",
        boolean,
    ),
    "resource-exhausted-retry": ("machines.resourceExhaustedRetry", _duration),
    "safety-up": ("machines.safetyUp", integer(0)),
    "safety-down": ("machines.safetyDown", integer(0)),
    "machine-safety-overshooting-period": ("machines.overshootPeriod", _duration),
    "machine-safety-orphan-vms-period": ("machines.orphanPeriod", _duration),
    "machine-safety-apiserver-statuscheck-period": ("machines.apiCheckPeriod", _duration),
    "machine-safety-apiserver-statuscheck-timeout": ("machines.apiCheckTimeout", _duration),
}
WITHOUT_EFFECT: Mapping[str, Reader] = {
    "cloud-provider": str,
    "contention-profiling": boolean,
    "controller-start-interval": parse_duration,
    "kube-api-content-type": str,
    "min-resync-period": parse_duration,
    "profiling": boolean,
    **KLOG_FLAGS,
}
FLAGS: Mapping[str, Reader] = {
    "control-kubeconfig": str,
    "target-kubeconfig": str,
    "address": ip_address,
    "port": integer(1, 65535),
    "kube-api-qps": positive_number,
    "kube-api-burst": integer(0),
    "leader-elect-resource-lock": str,
    **{name: reader for name, (_, reader) in SETTINGS.items()},
    **WITHOUT_EFFECT,
}


@dataclass(frozen=True, slots=True)
class Translation:
    # The content of a settings file.
    settings: Json
    # A path, IN_CLUSTER, or empty for wherever kubectl would look.
    control_kubeconfig: str
    rate: Rate
    without_effect: Sequence[str]


def translate(arguments: Sequence[str], *, in_pod: bool) -> Translation:
    """Raise InputError for a command line that cannot be honoured."""
    flags: Json = _DEFAULTS | parse_flags(arguments, FLAGS)
    control, target = _clusters(flags, in_pod)
    settings: Json = {"health": {"port": flags["port"]}, "metrics": {"port": flags["port"]}}
    if address := _listen_address(flags.get("address", "0.0.0.0" if in_pod else ""), control):
        settings["listenAddress"] = address
    for name, (path, _) in SETTINGS.items():
        if name in flags:
            section, key = path.split(".")
            settings.setdefault(section, {})[key] = flags[name]
    if target:
        settings["machines"]["targetKubeconfig"] = target
    idle = [name for name in flags if name in WITHOUT_EFFECT]
    if flags.get("leader-elect-resource-lock", "leases") != "leases":
        idle.append("leader-elect-resource-lock")
    rate = Rate(flags["kube-api-qps"], flags["kube-api-burst"] or _FALLBACK_BURST)
    return Translation(settings, control, rate, [f"--{name}" for name in idle])


def _clusters(flags: Mapping[str, Any], in_pod: bool) -> tuple[str, str]:
    """Return the control cluster, and the target if that is not the same."""
    target = flags.get("target-kubeconfig", "")
    control = flags.get("control-kubeconfig") or target or (IN_CLUSTER if in_pod else "")
    if control == NO_TARGET == target:
        raise InputError(f"--target-kubeconfig={NO_TARGET} needs --control-kubeconfig")
    if in_pod and not target and control != IN_CLUSTER:
        # Upstream takes the pod's cluster for the target. To take another would fail every Machine.
        raise InputError(
            "with --control-kubeconfig=FILE, name the cluster of the nodes in --target-kubeconfig"
        )
    return control, "" if target == control else target


def _listen_address(address: str, control: str) -> str:
    """With a pod's own account our default is every interface of both families, as in Go."""
    is_everywhere = address and ipaddress.ip_address(address).is_unspecified
    return "" if is_everywhere and control == IN_CLUSTER else address
