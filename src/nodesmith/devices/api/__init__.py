"""The kinds of the devices area. The CRDs and the reference page come from these."""

from nodesmith.devices.api.network import NetworkAttachmentDefinition
from nodesmith.devices.api.node import NodeDevices
from nodesmith.devices.api.node_policy import SriovNetworkNodePolicy
from nodesmith.devices.api.policy import DeviceAttributes, SriovResourcePolicy
from nodesmith.kube.crd import Column, Definition

_VALIDITY = (Column.condition("Valid"), Column.age())

DEFINITIONS = (
    Definition(SriovResourcePolicy, columns=_VALIDITY),
    Definition(DeviceAttributes, columns=_VALIDITY),
    Definition(SriovNetworkNodePolicy, columns=_VALIDITY),
    Definition(
        NodeDevices,
        columns=(
            Column("Published", ".status.published", "integer"),
            Column.condition("Ready"),
            Column.age(),
        ),
    ),
    Definition(NetworkAttachmentDefinition, short_names=("net-attach-def",), borrowed=True),
)
