"""What the operator may do for machines, in each of its two clusters. Usually they are one."""

from collections.abc import Sequence

from nodesmith.disruption import permissions as disruption
from nodesmith.kube.core import Event, Namespace, Node, Secret
from nodesmith.machines.api import Machine, MachineClass, MachineDeployment, MachineSet
from nodesmith.machines.settings import NO_TARGET, MachinesSettings
from nodesmith.runtime.permissions import READ, Permission

_OWN = (*READ, "create", "patch", "delete")


def control(settings: MachinesSettings) -> Sequence[Permission]:
    pools = (MachineSet.resource, MachineDeployment.resource)
    return (
        # Its UID marks our VMs.
        Permission(Namespace.resource, ("get",)),
        Permission(MachineClass.resource, (*READ, "patch")),
        Permission(Machine.resource, _OWN),
        Permission(MachineSet.resource, _OWN),
        Permission(MachineDeployment.resource, (*READ, "patch")),
        *(
            Permission(resource, ("patch",), subresource="status")
            for resource in (Machine.resource, *pools)
        ),
        # Some clusters ask for this of whoever sets `blockOwnerDeletion`.
        *(Permission(resource, ("update",), subresource="finalizers") for resource in pools),
        *(
            Permission(Secret.resource, (*READ, "patch"), namespace=namespace)
            for namespace in ("", *settings.secret_namespaces)
        ),
        Permission(Event.resource, ("create", "patch")),
    )


def target(settings: MachinesSettings) -> Sequence[Permission]:
    if settings.target_kubeconfig == NO_TARGET:
        return ()
    return (
        Permission(Node.resource, (*READ, "patch", "delete")),
        Permission(Node.resource, ("patch",), subresource="status"),
        # Bootstrap tokens, whose names cannot be known in advance.
        Permission(Secret.resource, ("get", "create", "delete"), namespace="kube-system"),
        *disruption.PERMISSIONS,
    )
