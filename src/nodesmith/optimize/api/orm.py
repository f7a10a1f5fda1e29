"""OperatorResourceMapping, in both of its API groups."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, ClassVar

from msgspec import Meta

from nodesmith.kube.crd import OPEN_ENDED, Column, Definition
from nodesmith.kube.meta import Json, Labels, Model, Object, Resource
from nodesmith.kube.selectors import LabelSelector, Requirement

_NAMES = ("OperatorResourceMapping", "operatorresourcemappings")


class Reference(Model):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    namespace: Annotated[str, Meta(description="If given, the mapping's own.")] = ""
    uid: str = ""
    resource_version: str = ""
    field_path: str = ""


class Locator(Reference):
    """Objects by name, by a named selector or by labels, in that order."""

    selector: Annotated[str, Meta(description="A key of `mappings.selectors`.")] = ""
    match_labels: Labels = {}
    match_expressions: tuple[Requirement, ...] = ()


class OwnedPath(Locator):
    """A field of the workloads that have this name, named selector or labels."""

    path: str


class Pattern(Model):
    owner_path: Annotated[str, Meta(description="The owner's field that sets `owned.path`.")]
    owned: OwnedPath


class Mappings(Model):
    patterns: tuple[Pattern, ...] = ()
    selectors: Mapping[str, LabelSelector] = {}
    parameters: Annotated[
        Mapping[str, tuple[str, ...]], Meta(description="`{{name}}` stands for each value in turn.")
    ] = {}


class MappingSpec(Model):
    owner: Locator
    mappings: Mappings = Mappings()


class OwnerValue(Model):
    owner_path: str
    owned: OwnedPath | None = None
    value: Annotated[Json, Meta(description="Shown only for numbers and resources.")] = {}
    reason: str = ""
    message: str = ""


class MappingStatus(Model):
    state: Annotated[str, Meta(description="ok or error.")] = ""
    reason: Annotated[str, Meta(description="OwnerError or OwnedResourceError.")] = ""
    message: str = ""
    last_transition_time: datetime | None = None
    owner: Reference | None = None
    owner_values: Annotated[tuple[OwnerValue, ...], Meta(description="The first 100.")] = ()


class OperatorResourceMapping(Object):
    """Which fields of an owner set the size and replicas of its workloads."""

    resource: ClassVar = Resource("devops.turbonomic.io/v1alpha1", *_NAMES, namespaced=True)
    spec: MappingSpec | None = None
    status: MappingStatus = MappingStatus()


class Components(Model):
    kind: str = ""
    component_names: Annotated[tuple[str, ...], Meta(description="The workloads' names.")] = ()


class PathTemplate(Model):
    src_path: Annotated[str, Meta(description="In the workload.")] = ""
    dest_path: Annotated[str, Meta(description="In the owner.")] = ""


class ResourceMapping(Model):
    src_resource_spec: Components = Components()
    resource_mapping_templates: tuple[PathTemplate, ...] = ()


class LegacySpec(Model):
    resource_mappings: tuple[ResourceMapping, ...] = ()


class LegacyMapping(Object):
    """The older form. It is named after the CRD of the owner."""

    resource: ClassVar = Resource("turbonomic.com/v1alpha1", *_NAMES, namespaced=True)
    spec: Annotated[LegacySpec, OPEN_ENDED] = LegacySpec()
    status: Json = {}


DEFINITIONS = (
    Definition(
        OperatorResourceMapping,
        columns=(Column("State", ".status.state"), Column.age()),
        short_names=("orm", "orms"),
    ),
    Definition(LegacyMapping, short_names=("orm", "orms")),
)
