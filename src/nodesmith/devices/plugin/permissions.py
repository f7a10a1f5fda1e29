"""What the plugin may do in the API. Apart from it, so that the operator need not load gRPC."""

from nodesmith.devices.api.network import NetworkAttachmentDefinition
from nodesmith.devices.api.policy import DRIVER
from nodesmith.devices.plugin.claim import ResourceClaim
from nodesmith.kube.core import Event
from nodesmith.runtime.permissions import Permission

PERMISSIONS = (
    # `list` is only for a lost checkpoint.
    Permission(ResourceClaim.resource, ("get", "list"), everywhere=True),
    Permission(ResourceClaim.resource, ("patch", "update"), "status", everywhere=True),
    # Kubernetes 1.36 asks for this as well.
    Permission(
        ResourceClaim.resource,
        ("associated-node:patch", "associated-node:update"),
        "driver",
        everywhere=True,
        names=(DRIVER,),
    ),
    Permission(NetworkAttachmentDefinition.resource, ("get",), everywhere=True),
    # Where a Node's Events go.
    Permission(Event.resource, ("create", "patch"), namespace="default"),
)
