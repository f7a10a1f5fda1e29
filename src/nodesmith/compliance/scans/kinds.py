"""What a scan makes, narrowed to the fields that its controller reads."""

from datetime import datetime
from typing import ClassVar

import msgspec

from nodesmith.compliance.results import findings
from nodesmith.kube import core
from nodesmith.kube.meta import Condition, Labels, Model, Object, PartialObject, Resource


class ContainerDetail(Model):
    reason: str = ""
    message: str = ""
    exit_code: int = 0
    started_at: datetime | None = None
    finished_at: datetime | None = None


class ContainerState(Model):
    waiting: ContainerDetail | None = None
    running: ContainerDetail | None = None
    terminated: ContainerDetail | None = None


class ContainerStatus(Model):
    name: str
    image: str = ""
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()


class ScanPodStatus(Model):
    phase: str = ""
    reason: str = ""
    message: str = ""
    conditions: tuple[Condition, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()


class ScanPod(Object):
    resource: ClassVar = core.Pod.resource
    status: ScanPodStatus = ScanPodStatus()

    @property
    def is_finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def workload(self) -> str:
        return self.metadata.labels.get("workload", "")

    @property
    def containers(self) -> tuple[ContainerStatus, ...]:
        return self.status.init_container_statuses + self.status.container_statuses


class ConfigMapMetadata(PartialObject):
    resource: ClassVar = core.ConfigMap.resource


class SecretMetadata(PartialObject):
    resource: ClassVar = core.Secret.resource


class Report(Model):
    """All of a result but the findings."""

    exit_code: str = msgspec.field(default="", name=findings.EXIT_CODE_KEY)
    error: str = msgspec.field(default="", name=findings.ERROR_KEY)
    warnings: str = msgspec.field(default="", name=findings.WARNINGS_KEY)


class ResultSummary(Object):
    resource: ClassVar = core.ConfigMap.resource
    data: Report = Report()


class ServiceSpec(Model):
    cluster_ip: str = msgspec.field(default="", name="clusterIP")


class Service(Object):
    resource: ClassVar = Resource("v1", "Service", "services", namespaced=True)
    spec: ServiceSpec = ServiceSpec()


class ClaimResources(Model):
    requests: Labels = {}


class ClaimSpec(Model):
    storage_class_name: str = ""
    resources: ClaimResources = ClaimResources()


class ClaimStatus(Model):
    phase: str = ""
    capacity: Labels = {}


class Claim(Object):
    resource: ClassVar = Resource(
        "v1", "PersistentVolumeClaim", "persistentvolumeclaims", namespaced=True
    )
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()


class PriorityClass(Object):
    resource: ClassVar = Resource(
        "scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False
    )
