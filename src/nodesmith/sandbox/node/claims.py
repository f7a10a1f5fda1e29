"""Which ResourceClaims a pod may use, and which of their devices each container gets."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from nodesmith.kube.client import Client
from nodesmith.kube.meta import Model, Object, Resource
from nodesmith.sandbox.errors import ContainerError
from nodesmith.sandbox.node.api import Container, Pod
from nodesmith.sandbox.node.dra import ClaimRef, PreparedDevice


class Result(Model):
    driver: str
    pool: str
    device: str


class _Devices(Model):
    results: tuple[Result, ...] = ()


class _Allocation(Model):
    devices: _Devices = _Devices()


class _Consumer(Model):
    uid: str


class _NetworkData(Model):
    ips: tuple[str, ...] = ()


class _DeviceStatus(Model):
    network_data: _NetworkData = _NetworkData()


class _Status(Model):
    devices: tuple[_DeviceStatus, ...] = ()
    allocation: _Allocation = _Allocation()
    reserved_for: tuple[_Consumer, ...] = ()


class ResourceClaim(Object):
    resource: ClassVar = Resource(
        "resource.k8s.io/v1", "ResourceClaim", "resourceclaims", namespaced=True
    )
    status: _Status = _Status()

    @property
    def ref(self) -> ClaimRef:
        return ClaimRef(self.metadata.namespace, self.metadata.uid, self.name)

    @property
    def drivers(self) -> set[str]:
        return {result.driver for result in self.status.allocation.devices.results}


async def claims_of(pod: Pod, client: Client) -> dict[str, ResourceClaim]:
    """Return a pod's claims by its own names for them. Raises unless each is reserved for it."""
    generated = {each.name: each.resource_claim_name for each in pod.status.resource_claim_statuses}
    claims = {}
    for wanted in pod.spec.resource_claims:
        if not (name := wanted.resource_claim_name or generated.get(wanted.name)):
            raise ContainerError(f"the ResourceClaim for {wanted.name} has not been created yet")
        claim = await client.get(ResourceClaim, name, pod.metadata.namespace)
        if pod.metadata.uid not in {each.uid for each in claim.status.reserved_for}:
            raise ContainerError(f"ResourceClaim {name} is not reserved for this pod")
        claims[wanted.name] = claim
    return claims


def cdi_ids(container: Container, devices: Mapping[str, Sequence[PreparedDevice]]) -> Iterator[str]:
    for use in container.resources.claims:
        for device in devices[use.name]:
            if not (use.request and device.requests) or use.request in device.requests:
                yield from device.cdi_ids
