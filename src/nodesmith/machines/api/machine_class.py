"""MachineClass."""

from collections.abc import Mapping
from typing import Annotated, ClassVar

from msgspec import Meta

from nodesmith.kube.crd import OPEN_ENDED
from nodesmith.kube.meta import Json, Key, Model, Object, Resource

API_VERSION = "machine.sapcloud.io/v1alpha1"

Quantities = Mapping[str, int | str]


class SecretReference(Model):
    name: str = ""
    namespace: Annotated[
        str, Meta(description="The class's own, unless the settings allow another.")
    ] = ""


class NodeShape(Model):
    """What a node of the class will offer, for autoscalers that start from zero."""

    capacity: Annotated[Quantities, Meta(description="At least `cpu`, `gpu` and `memory`.")]
    instance_type: str
    region: str
    zone: str
    architecture: str = ""
    virtual_capacity: Annotated[
        Quantities, Meta(description="Extended resources to add to each Node's capacity.")
    ] = {}


class MachineClass(Object):
    """How to make a machine. Editing a class changes no existing one."""

    resource: ClassVar = Resource(API_VERSION, "MachineClass", "machineclasses", namespaced=True)
    provider: Annotated[str, Meta(description="The driver's name, such as `AWS`.")] = ""
    provider_spec: Annotated[Json, Meta(description="Whatever that driver asks for.")]
    secret_ref: Annotated[
        SecretReference | None, Meta(description="Holds `userData`, and perhaps credentials.")
    ] = None
    credentials_secret_ref: Annotated[
        SecretReference | None, Meta(description="More keys, which win over those of `secretRef`.")
    ] = None
    node_template: Annotated[NodeShape | None, OPEN_ENDED] = None

    @property
    def secret_keys(self) -> list[Key]:
        """The Secrets that it names, the one that wins last."""
        return [
            Key(reference.name, reference.namespace or self.metadata.namespace)
            for reference in (self.secret_ref, self.credentials_secret_ref)
            if reference and reference.name
        ]
