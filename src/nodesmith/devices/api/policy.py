"""The kinds that say which devices are offered to pods, and with which attributes."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import Meta

from nodesmith.kube.meta import Condition, Model, Object, Resource
from nodesmith.kube.selectors import LabelSelector, Requirement

# Both the API group and the name of the DRA driver.
DRIVER = "sriovnetwork.k8snetworkplumbingwg.io"
API_VERSION = f"{DRIVER}/v1alpha1"

_Texts = tuple[str, ...]


class PolicyStatus(Model):
    conditions: tuple[Condition, ...] = ()


class NodeTerm(Model):
    """Tests that must all hold. With none, every node matches."""

    match_expressions: Annotated[tuple[Requirement, ...], Meta(description="Of its labels.")] = ()
    match_fields: Annotated[tuple[Requirement, ...], Meta(description="Of `metadata.name`.")] = ()


class NodeSelector(Model):
    """Selects the nodes that match any term. With none, it selects all."""

    node_selector_terms: tuple[NodeTerm, ...] = ()


class ResourceFilter(Model):
    """Every field that is given must match one of its values, exactly."""

    vendors: Annotated[_Texts, Meta(description="Such as `8086`.")] = ()
    devices: Annotated[_Texts, Meta(description="The function's own device id.")] = ()
    pci_addresses: Annotated[_Texts, Meta(description="Can also name whole functions.")] = ()
    pf_names: Annotated[_Texts, Meta(description="The physical function's interface.")] = ()
    pf_pci_addresses: Annotated[_Texts, Meta(description="The physical function's address.")] = ()
    drivers: Annotated[_Texts, Meta(description="The driver that it has when idle.")] = ()
    link_type: Literal["eth", "ib", "ethernet", "infiniband"] | None = None


class PolicyConfig(Model):
    """Some devices, and the attributes to give them."""

    device_attributes_selector: LabelSelector | None = None
    resource_filters: Annotated[
        tuple[ResourceFilter, ...], Meta(description="Any may match. With none, every VF does.")
    ] = ()


class PolicySpec(Model):
    node_selector: NodeSelector | None = None
    configs: Annotated[
        tuple[PolicyConfig, ...], Meta(description="The first that matches a device takes it.")
    ] = ()


class SriovResourcePolicy(Object):
    """Offers devices to pods. Policies are tried in the order of their names."""

    resource: ClassVar = Resource(
        API_VERSION, "SriovResourcePolicy", "sriovresourcepolicies", namespaced=True
    )
    spec: PolicySpec
    status: PolicyStatus = PolicyStatus()


class Attribute(Model):
    """Exactly one of `string`, `int`, `bool` and `version`. Lists cannot be published."""

    string: str | None = None
    integer: int | None = msgspec.field(default=None, name="int")
    boolean: bool | None = msgspec.field(default=None, name="bool")
    version: str | None = None
    strings: _Texts | None = None
    ints: tuple[int, ...] | None = None
    bools: tuple[bool, ...] | None = None
    versions: _Texts | None = None


class AttributesSpec(Model):
    attributes: Annotated[
        Mapping[str, Attribute],
        Meta(description="By name. Each has one of `string`, `int`, `bool` and `version`."),
    ] = {}


class DeviceAttributes(Object):
    """Attributes for the devices of any policy config that selects this object by its labels."""

    resource: ClassVar = Resource(
        API_VERSION, "DeviceAttributes", "deviceattributes", namespaced=True
    )
    spec: AttributesSpec
    status: PolicyStatus = PolicyStatus()
