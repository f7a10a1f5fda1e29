"""What all Kubernetes objects share.

Objects are narrow, frozen Structs: a kind declares only the fields that nodesmith reads, and
decoding skips the rest. That is what makes the cache small, and also why an object is never
written back whole: writes are patches of the fields that we own.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar, dataclass_transform

import msgspec
from msgspec import Meta

Json = dict[str, Any]
Labels = Mapping[str, str]

# The annotation in which `kubectl apply` keeps a copy of the whole object.
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class _ModelMeta(msgspec.StructMeta):
    """Makes fields keyword-only, the one Struct option that subclasses do not inherit."""

    def __new__(
        mcs, name: str, bases: tuple[type, ...], namespace: Json, /, **options: Any
    ) -> "_ModelMeta":
        return super().__new__(mcs, name, bases, namespace, kw_only=True, **options)


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(msgspec.field,))
class Model(
    msgspec.Struct, metaclass=_ModelMeta, frozen=True, omit_defaults=True, rename="camel", gc=False
):
    """A piece of an API object: frozen, keyword-only and camelCase on the wire."""


class Key(NamedTuple):
    """An object's identity within its kind. Cluster-scoped objects have no namespace."""

    name: str
    namespace: str = ""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


@dataclass(frozen=True, slots=True)
class Resource:
    """Where a kind lives in the API."""

    api_version: str
    kind: str
    plural: str
    namespaced: bool

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]

    def __str__(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural


class OwnerReference(Model):
    api_version: str
    kind: str
    name: str
    uid: str = ""
    controller: bool = False
    block_owner_deletion: bool = False


class ObjectMeta(Model):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: Labels = {}
    annotations: Labels = {}
    owner_references: tuple[OwnerReference, ...] = ()
    finalizers: tuple[str, ...] = ()


class Condition(Model):
    """One aspect of an object's state. Programs read the reason, people the message."""

    type: Annotated[str, Meta(description="The aspect that this condition reports.")]
    status: Annotated[str, Meta(description="True, False or Unknown.")]
    reason: Annotated[str, Meta(description="The cause, as one CamelCase word.")] = ""
    message: Annotated[str, Meta(description="The cause and its cure, for people.")] = ""
    last_transition_time: Annotated[
        datetime | None, Meta(description="When the status last changed.")
    ] = None


class Object(Model):
    """A top-level object. Each subclass names its `resource`."""

    resource: ClassVar[Resource]
    # While its watch is busy, changes are left to pile up for so many seconds.
    gathering: ClassVar[float] = 0
    # Most of its new versions differ in no field that is read, and handlers are spared those.
    has_heartbeats: ClassVar[bool] = False
    metadata: ObjectMeta

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def key(self) -> Key:
        return Key(self.metadata.name, self.metadata.namespace)

    @property
    def resource_version(self) -> str:
        return self.metadata.resource_version


class PartialObject(Object):
    """A kind of which lists and watches carry only the metadata, so its content never arrives."""


ObjectT = TypeVar("ObjectT", bound=Object)


def to_json(model: Model) -> Json:
    """Return the wire form of a model: plain dicts and lists, without default values."""
    fields: Json = msgspec.json.decode(msgspec.json.encode(model))
    if isinstance(model, Object):
        return {"apiVersion": model.resource.api_version, "kind": model.resource.kind, **fields}
    return fields


def controller_reference(owner: Object, *, blocking: bool = True) -> OwnerReference:
    """Return the reference that makes `owner` the controller of another object.

    A `blocking` one holds up the owner's deletion, and can take a right to its finalizers.
    """
    return OwnerReference(
        api_version=owner.resource.api_version,
        kind=owner.resource.kind,
        name=owner.name,
        uid=owner.metadata.uid,
        controller=True,
        block_owner_deletion=blocking,
    )


def now() -> datetime:
    """Return the time in whole seconds, which is all that the API keeps of a timestamp."""
    return datetime.now(UTC).replace(microsecond=0)


def controller_of(subject: Object) -> OwnerReference | None:
    for owner in subject.metadata.owner_references:
        if owner.controller:
            return owner
    return None


def controller_name(subject: Object, kind: type[Object]) -> str:
    """Return the name of its controller, if that is of this kind."""
    owner = controller_of(subject)
    return owner.name if owner and owner.kind == kind.resource.kind else ""
