"""The `machines` part of the settings."""

from typing import Annotated

from msgspec import Meta

from nodesmith.runtime.settings import Duration, Section, check_namespace

NO_TARGET = "none"

_Count = Annotated[int, Meta(ge=0)]


class MachinesSettings(Section):
    # By default the operator's own.
    namespace: str = ""
    # Other namespaces whose Secrets a MachineClass may name.
    secret_namespaces: tuple[str, ...] = ()
    # The kubeconfig of the cluster that machines join, if that is another one; or "none".
    target_kubeconfig: str = ""
    # The Secret that this kubeconfig is mounted from, if the operator is to renew its token.
    target_token_secret: str = ""
    workers: Annotated[int, Meta(ge=1, le=1000)] = 20

    # For a Machine whose spec is silent.
    creation_timeout: Duration = Duration(minutes=20)
    health_timeout: Duration = Duration(minutes=10)
    drain_timeout: Duration = Duration(hours=2)
    in_place_update_timeout: Duration = Duration(minutes=20)
    preserve_timeout: Duration = Duration(hours=96)
    max_evict_retries: _Count = 360
    node_conditions: tuple[str, ...] = (
        "KernelDeadlock",
        "ReadonlyFilesystem",
        "DiskPressure",
        "NetworkUnavailable",
    )

    # How long to leave a cloud alone that is out of capacity or quota.
    resource_exhausted_retry: Duration = Duration(minutes=10)
    evict_retry_interval: Duration = Duration(seconds=20)
    volume_detach_timeout: Duration = Duration(minutes=2)
    volume_reattach_timeout: Duration = Duration(seconds=90)
    bootstrap_token_groups: tuple[str, ...] = ()
    # Whether a rollout keeps the cluster autoscaler from removing its nodes.
    hold_autoscaler_in_rollouts: bool = True

    # A set freezes this far above its limit, and thaws `safety_down` below that.
    safety_up: _Count = 2
    safety_down: _Count = 1
    overshoot_period: Duration = Duration(minutes=1)
    orphan_period: Duration = Duration(minutes=15)
    orphan_grace: Duration = Duration(minutes=30)
    api_check_period: Duration = Duration(minutes=1)
    api_check_timeout: Duration = Duration(seconds=30)

    def __post_init__(self) -> None:
        for namespace in filter(None, (self.namespace, *self.secret_namespaces)):
            check_namespace(namespace)
        for field, key in zip(self.__struct_fields__, self.__struct_encode_fields__, strict=True):
            value = getattr(self, field)
            if isinstance(value, Duration) and value <= Duration(0):
                raise ValueError(f"{key} must be longer than 0s")
