"""The parts of a ResourceClaim that the plugin reads."""

from typing import Any, ClassVar

from nodesmith.devices.api.policy import DRIVER
from nodesmith.kube.meta import Json, Model, Object, Resource

POD_CLAIM_NAME = "resource.kubernetes.io/pod-claim-name"


class Result(Model):
    # `request`, or `request/subrequest`.
    request: str
    driver: str
    pool: str
    device: str
    admin_access: bool = False


class Opaque(Model):
    driver: str
    parameters: Any = None


class ConfigEntry(Model):
    source: str
    requests: tuple[str, ...] = ()
    opaque: Opaque | None = None


class Allocated(Model):
    results: tuple[Result, ...] = ()
    config: tuple[ConfigEntry, ...] = ()


class Allocation(Model):
    devices: Allocated = Allocated()


class Consumer(Model):
    api_group: str = ""
    resource: str
    name: str
    uid: str

    @property
    def is_pod(self) -> bool:
        return (self.api_group, self.resource) == ("", "pods")


class ClaimStatus(Model):
    allocation: Allocation | None = None
    reserved_for: tuple[Consumer, ...] = ()
    # Whole, since a patch replaces the list and must keep other drivers' entries.
    devices: tuple[Json, ...] = ()


class ResourceClaim(Object):
    resource: ClassVar = Resource(
        "resource.k8s.io/v1", "ResourceClaim", "resourceclaims", namespaced=True
    )
    status: ClaimStatus = ClaimStatus()

    @property
    def allocated(self) -> Allocated:
        return (self.status.allocation or Allocation()).devices

    @property
    def our_results(self) -> list[Result]:
        return [result for result in self.allocated.results if result.driver == DRIVER]


def parent_request(request: str) -> str:
    return request.partition("/")[0]
