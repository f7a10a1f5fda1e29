"""Pods and their inputs as a kubelet needs them, which is far more than the operator caches."""

from datetime import datetime
from typing import ClassVar

import msgspec

from nodesmith.kube import core
from nodesmith.kube.meta import Condition, Json, Labels, Model, Object, Resource
from nodesmith.kube.selectors import Requirement
from nodesmith.runtime.conditions import find

SIMULATED_LABEL = "sandbox.nodesmith.dev/simulated"
NICS_LABEL = "sandbox.nodesmith.dev/nics"
EXIT_CODE_ANNOTATION = "sandbox.nodesmith.dev/exit-code"
CPU_ANNOTATION = "sandbox.nodesmith.dev/cpu"
MEMORY_ANNOTATION = "sandbox.nodesmith.dev/memory"
THROTTLED_ANNOTATION = "sandbox.nodesmith.dev/throttled"
OOM_KILL_ANNOTATION = "sandbox.nodesmith.dev/oom-kill"
NEEDS_MEMORY_ANNOTATION = "sandbox.nodesmith.dev/needs-memory"


class FieldRef(Model):
    field_path: str


class EnvSource(Model):
    field_ref: FieldRef | None = None


class EnvVar(Model):
    name: str
    value: str = ""
    value_from: EnvSource | None = None


class VolumeMount(Model):
    name: str
    mount_path: str
    sub_path: str = ""
    sub_path_expr: str = ""


class ClaimUse(Model):
    name: str
    request: str = ""


class Resources(Model):
    requests: Labels = {}
    limits: Labels = {}
    claims: tuple[ClaimUse, ...] = ()


class ResizePolicy(Model):
    resource_name: str
    restart_policy: str


class Port(Model):
    container_port: int
    name: str = ""


class TcpSocket(Model):
    port: int | str


class Probe(Model):
    tcp_socket: TcpSocket | None = None


class Container(Model):
    name: str
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[EnvVar, ...] = ()
    env_from: tuple[Json, ...] = ()
    volume_mounts: tuple[VolumeMount, ...] = ()
    ports: tuple[Port, ...] = ()
    readiness_probe: Probe = Probe()
    resources: Resources = Resources()
    resize_policy: tuple[ResizePolicy, ...] = ()
    restart_policy: str = ""

    @property
    def is_copier(self) -> bool:
        return self.command[:1] == ("cp",)

    @property
    def really_runs(self) -> bool:
        """Any other container only pretends to."""
        return self.is_copier or self.command[:1] == ("nodesmith",)


class HostPath(Model):
    path: str
    type: str = ""


class KeyToPath(Model):
    key: str
    path: str


class Files(Model):
    """Keys of a ConfigMap or Secret, as files."""

    name: str = ""
    secret_name: str = ""
    items: tuple[KeyToPath, ...] = ()
    optional: bool = False


class Token(Model):
    path: str
    audience: str = ""
    expiration_seconds: int = 3600


class Projection(Model):
    config_map: Files | None = None
    secret: Files | None = None
    service_account_token: Token | None = None


class Projected(Model):
    sources: tuple[Projection, ...] | None = None


class EmptyDir(Model):
    size_limit: str = ""


class ClaimRef(Model):
    claim_name: str


class Volume(Model):
    name: str
    host_path: HostPath | None = None
    empty_dir: EmptyDir | None = None
    persistent_volume_claim: ClaimRef | None = None
    config_map: Files | None = None
    secret: Files | None = None
    projected: Projected | None = None


class NodeTerm(Model):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()


class _NodeTerms(Model):
    node_selector_terms: tuple[NodeTerm, ...] = ()


class _NodeAffinity(Model):
    required_during_scheduling_ignored_during_execution: _NodeTerms = _NodeTerms()


class _Affinity(Model):
    node_affinity: _NodeAffinity = _NodeAffinity()


class PodClaim(Model):
    name: str
    resource_claim_name: str = ""


class PodSpec(Model):
    node_selector: Labels = {}
    affinity: _Affinity = _Affinity()
    host_network: bool = False
    termination_grace_period_seconds: int = 30
    active_deadline_seconds: int | None = None
    node_name: str = ""
    service_account_name: str = ""
    automount_service_account_token: bool = True
    restart_policy: str = "Always"
    init_containers: tuple[Container, ...] = ()
    containers: tuple[Container, ...] = ()
    volumes: tuple[Volume, ...] = ()
    resource_claims: tuple[PodClaim, ...] = ()

    @property
    def required_node_terms(self) -> tuple[NodeTerm, ...]:
        required = self.affinity.node_affinity.required_during_scheduling_ignored_during_execution
        return required.node_selector_terms


class PodStatus(Model):
    phase: str = ""
    pod_ip: str = msgspec.field(default="", name="podIP")
    start_time: datetime | None = None
    conditions: tuple[Condition, ...] = ()
    resource_claim_statuses: tuple[PodClaim, ...] = ()


class Pod(Object):
    resource: ClassVar = core.Pod.resource
    spec: PodSpec
    status: PodStatus = PodStatus()

    @property
    def is_serving(self) -> bool:
        ready = find(self.status.conditions, "Ready")
        return bool(ready and ready.status == "True") and not self.metadata.deletion_timestamp

    def port_number(self, port: int | str) -> int | None:
        """Resolve a port that may be given by name."""
        named = {each.name: each for spec in self.spec.containers for each in spec.ports}
        if isinstance(port, int):
            return port
        return named[port].container_port if port in named else None


class _ClaimSpec(Model):
    access_modes: tuple[str, ...] = ()
    resources: Resources = Resources()
    storage_class_name: str = ""
    volume_name: str = ""


class Claim(Object):
    resource: ClassVar = Resource(
        "v1", "PersistentVolumeClaim", "persistentvolumeclaims", namespaced=True
    )
    spec: _ClaimSpec = _ClaimSpec()


class _VolumeSpec(Model):
    persistent_volume_reclaim_policy: str = ""


class _VolumeStatus(Model):
    phase: str = ""


class PersistentVolume(Object):
    resource: ClassVar = Resource("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
    spec: _VolumeSpec = _VolumeSpec()
    status: _VolumeStatus = _VolumeStatus()


class ConfigMap(Object):
    resource: ClassVar = core.ConfigMap.resource
    data: Labels = {}
    binary_data: dict[str, bytes] = {}


class Secret(Object):
    resource: ClassVar = Resource("v1", "Secret", "secrets", namespaced=True)
    data: dict[str, bytes] = {}
