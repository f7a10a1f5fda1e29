"""Pods and their inputs as a kubelet needs them, which is far more than the operator caches."""

from typing import ClassVar

from nodesmith.kube import core
from nodesmith.kube.meta import Json, Labels, Model, Object, Resource

SIMULATED_LABEL = "sandbox.nodesmith.dev/simulated"
EXIT_CODE_ANNOTATION = "sandbox.nodesmith.dev/exit-code"
CPU_ANNOTATION = "sandbox.nodesmith.dev/cpu"
MEMORY_ANNOTATION = "sandbox.nodesmith.dev/memory"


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


class Resources(Model):
    requests: Labels = {}


class Container(Model):
    name: str
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[EnvVar, ...] = ()
    env_from: tuple[Json, ...] = ()
    volume_mounts: tuple[VolumeMount, ...] = ()
    resources: Resources = Resources()
    restart_policy: str = ""

    @property
    def is_ours(self) -> bool:
        """Whether it really runs. Any other container only pretends to."""
        return self.command[:1] == ("nodesmith",)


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


class Volume(Model):
    name: str
    host_path: HostPath | None = None
    empty_dir: Json | None = None
    config_map: Files | None = None
    secret: Files | None = None
    projected: Projected | None = None


class PodSpec(Model):
    node_name: str = ""
    service_account_name: str = ""
    automount_service_account_token: bool = True
    restart_policy: str = "Always"
    init_containers: tuple[Container, ...] = ()
    containers: tuple[Container, ...] = ()
    volumes: tuple[Volume, ...] = ()


class Pod(Object):
    resource: ClassVar = core.Pod.resource
    spec: PodSpec
    status: core.PodStatus = core.PodStatus()


class ConfigMap(Object):
    resource: ClassVar = core.ConfigMap.resource
    data: Labels = {}
    binary_data: dict[str, bytes] = {}


class Secret(Object):
    resource: ClassVar = Resource("v1", "Secret", "secrets", namespaced=True)
    data: dict[str, bytes] = {}
