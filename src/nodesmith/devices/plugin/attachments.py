"""How the code that runs CNI sees the checkpoint."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Protocol

from nodesmith.kube.meta import Json, Model


class Attachment(Model):
    """A prepared device that belongs in its pod's network namespace."""

    claim_uid: str
    pod_uid: str
    pod_name: str
    pod_namespace: str
    # The device's PCI address, and the name that it has in the pod.
    address: str
    interface: str
    # The NetworkAttachmentDefinition's `spec.config` as it was at prepare: a JSON object.
    nad_config: str
    # Set from `starting` until `detached`: so long, a DEL is owed.
    sandbox_id: str = ""
    netns: str = ""
    # Set from `attached` until `detached`.
    cni_result: Json | None = None


# Runs DEL and calls `detached`, or raises a NodesmithError.
Detach = Callable[[Attachment], Awaitable[None]]


class Attachments(Protocol):
    """Each change is on disk when it returns, and never waits for a prepare or for the API.

    A change raises a NodesmithError if it cannot be stored. So do `starting` and `attached` once
    the claim is being unprepared; `detached` then still works, and afterwards does nothing.
    """

    async def loaded(self) -> None:
        """Wait until the checkpoint has been read. Before that, no pod is known."""

    def pods(self) -> Collection[str]:
        """Return the UIDs of the pods that have attachments."""

    def of_pod(self, uid: str) -> Sequence[Attachment]:
        """Return a pod's attachments as they are now, in the order of their preparation."""

    async def starting(self, attachment: Attachment, sandbox_id: str, netns: str) -> None:
        """Record that an ADD is about to run."""

    async def attached(self, attachment: Attachment, cni_config: Json, cni_result: Json) -> None:
        """Record an ADD's CNI 1.x result, refresh metadata files and queue the claim's status."""

    async def detached(self, attachment: Attachment) -> None:
        """Record that the DEL has run."""
