"""What a cloud's driver must do. These names are public.

A package offers a driver with an entry point in the group `nodesmith.drivers`. Its name is the
MachineClass's `provider`, and it points at a callable that takes nothing and returns a `Driver`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Protocol

from nodesmith.errors import NodesmithError

ENTRY_POINT_GROUP = "nodesmith.drivers"


class Code(StrEnum):
    """gRPC's codes and one more. A Machine shows them in `status.lastOperation.errorCode`."""

    CANCELED = "Canceled"
    UNKNOWN = "Unknown"
    INVALID_ARGUMENT = "InvalidArgument"
    DEADLINE_EXCEEDED = "DeadlineExceeded"
    NOT_FOUND = "NotFound"
    ALREADY_EXISTS = "AlreadyExists"
    PERMISSION_DENIED = "PermissionDenied"
    RESOURCE_EXHAUSTED = "ResourceExhausted"
    FAILED_PRECONDITION = "FailedPrecondition"
    ABORTED = "Aborted"
    OUT_OF_RANGE = "OutOfRange"
    UNIMPLEMENTED = "Unimplemented"
    INTERNAL = "Internal"
    UNAVAILABLE = "Unavailable"
    DATA_LOSS = "DataLoss"
    UNAUTHENTICATED = "Unauthenticated"
    UNINITIALIZED = "Uninitialized"


class DriverError(NodesmithError):
    """A driver's failure. No answer from the cloud is UNAVAILABLE, and never NOT_FOUND."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True, slots=True, kw_only=True)
class Blueprint:
    """A MachineClass, with its Secrets merged."""

    name: str
    provider_spec: Mapping[str, Any]
    secret: Mapping[str, bytes] = field(repr=False)
    # Marks the VMs that this operator made. It is safe as a tag's or a label's value.
    owner: str
    # Call it just before each request that changes anything. It raises once the Lease is lost.
    guard: Callable[[], None] = lambda: None


@dataclass(frozen=True, slots=True, kw_only=True)
class MachineRef:
    """Which VM a call is about. One that is made again under the same name has another `uid`."""

    name: str
    uid: str
    # Empty until a create has been answered, so a driver must find a VM without it, too.
    provider_id: str = ""
    last_known_state: str = ""
    node_annotations: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Instance:
    provider_id: str
    node_name: str
    # False while `initialize` has work left.
    initialized: bool = True
    # Kept in the Machine's status and given back with each call. It must hold no secret.
    last_known_state: str = ""
    # Pairs such as ("InternalIP", "10.0.0.7").
    addresses: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class ListedInstance:
    provider_id: str
    machine_name: str
    # The `Blueprint.owner` that it was made with. Empty if something else made it.
    owner: str
    created: datetime


class Driver(Protocol):
    """Calls for different machines overlap, so none may block the event loop.

    Any call may be cancelled, or repeated by another process after its answer was lost.
    """

    async def create(self, blueprint: Blueprint, machine: MachineRef, user_data: bytes) -> Instance:
        """Make the VM, or return the one that an earlier call for this `uid` made."""

    async def initialize(self, blueprint: Blueprint, machine: MachineRef) -> None:
        """Do what can be done only once the VM exists."""

    async def status(self, blueprint: Blueprint, machine: MachineRef) -> Instance:
        """Find the VM. Raise NOT_FOUND if there is none, and OUT_OF_RANGE if there are several."""

    async def delete(self, blueprint: Blueprint, machine: MachineRef) -> None:
        """Delete the VM with that `provider_id` and no other; without one, all of that name.

        If there is none, return or raise NOT_FOUND.
        """

    async def list(self, blueprint: Blueprint) -> Sequence[ListedInstance]:
        """Return all live VMs of the blueprint's cluster, or raise. Never return only some."""

    def volume_ids(self, volumes: Sequence[Mapping[str, Any]]) -> Sequence[str]:
        """Return the cloud's ids for those of these PersistentVolume specs that it attaches."""
