"""Ways to find machine objects without scanning them all."""

from nodesmith.kube.meta import Object, controller_of
from nodesmith.kube.view import Index
from nodesmith.machines.api import Machine, MachineClass, MachineSet


def controller_uid(subject: Object) -> str:
    """Return the UID of the object's controller, or "" for an orphan."""
    owner = controller_of(subject)
    return owner.uid if owner else ""


def vm_key(provider_id: str) -> str:
    """Return the same for each way to name one VM. AWS takes a zone in the region's place."""
    return provider_id.rpartition("/")[2] if provider_id.startswith("aws://") else provider_id


MACHINES_BY_OWNER = Index(Machine, lambda machine: (controller_uid(machine),))
MACHINES_BY_NODE = Index(Machine, lambda machine: (machine.node_name,))
MACHINES_BY_VM = Index(Machine, lambda machine: filter(None, (vm_key(machine.spec.provider_id),)))
MACHINES_BY_CLASS = Index(Machine, lambda machine: (machine.spec.machine_class.name,))
SETS_BY_OWNER = Index(MachineSet, lambda machine_set: (controller_uid(machine_set),))
CLASSES_BY_SECRET = Index(MachineClass, lambda found: map(str, found.secret_keys))
