"""NetworkAttachmentDefinition, which is Multus's kind. Only its configuration is read."""

from typing import Annotated, ClassVar

from msgspec import Meta

from nodesmith.kube.meta import Model, Object, Resource


class NetworkSpec(Model):
    config: Annotated[str, Meta(description="A CNI configuration or list, as JSON.")] = ""


class NetworkAttachmentDefinition(Object):
    """How CNI attaches a device to a pod. Its CRD is installed only if it is absent."""

    resource: ClassVar = Resource(
        "k8s.cni.cncf.io/v1",
        "NetworkAttachmentDefinition",
        "network-attachment-definitions",
        namespaced=True,
    )
    spec: NetworkSpec = NetworkSpec()
