"""Which Node is a machine's, and how it is doing. Clouds reuse addresses, and so node names."""

from collections.abc import Iterable

from nodesmith.disruption.cordon import CORDONED_BY
from nodesmith.kube.core import Node
from nodesmith.machines.api import Machine
from nodesmith.machines.driver import Instance
from nodesmith.machines.names import MACHINE_NAME_LABEL
from nodesmith.runtime import conditions

READY = "Ready"


def own_node(machine: Machine, node: Node | None) -> Node | None:
    """Return the Node that has the machine's node name, unless it is another VM's."""
    if node is None:
        return None
    same = _same_vm(node, machine.spec.provider_id)
    if same is None:
        # Anybody can write the label `node`. It counts only beside the VM that it was stored with.
        claimant = node.metadata.labels.get(MACHINE_NAME_LABEL)
        same = claimant == machine.name if claimant else machine.is_identified
    return node if same else None


def is_claimed_elsewhere(node: Node) -> bool:
    """Where we have no machine and no class: whether the Node looks like another controller's.

    A machine-controller-manager that runs in another cluster uses the same finalizer and taints.
    """
    return (
        MACHINE_NAME_LABEL in node.metadata.labels and CORDONED_BY not in node.metadata.annotations
    )


def is_leftover(node: Node, machine: Machine, vm: Instance, *, just_made: bool) -> bool:
    """Whether a Node with the name that this VM will use is from an earlier VM."""
    same = _same_vm(node, vm.provider_id)
    if same or node.name == machine.name:
        return False
    if same is False or just_made:
        return True
    joined, asked = node.metadata.creation_timestamp, machine.metadata.creation_timestamp
    return bool(joined and asked and joined < asked)


def ailments(node: Node, bad_conditions: Iterable[str]) -> list[str]:
    """Say what makes a Node unhealthy."""
    found = [] if node.is_ready else ["it is not Ready"]
    for aspect in bad_conditions:
        bad = conditions.find(node.status.conditions, aspect)
        if bad and bad.status != "False":
            found.append(f"{aspect} is {bad.status}")
    return found


def _same_vm(node: Node, provider_id: str) -> bool | None:
    if not (node.spec.provider_id and provider_id):
        return None
    # A cloud's controller and its driver agree only on the end: one names a zone, one a region.
    ours, theirs = (text.rpartition("/")[2] for text in (provider_id, node.spec.provider_id))
    return ours.casefold() == theirs.casefold()
