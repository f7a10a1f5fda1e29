"""The brake on a set that keeps gaining machines, such as when failed ones cannot be deleted."""

from collections.abc import Collection
from contextlib import suppress

from nodesmith.errors import InputError
from nodesmith.kube.meta import Object
from nodesmith.machines import names
from nodesmith.machines.api import Machine, MachineDeployment, MachineSet
from nodesmith.machines.pools.limits import limits_of
from nodesmith.machines.pools.members import is_arriving

FROZEN = "Frozen"
OVERSHOOT = "OverShootingReplicaCount"


def is_frozen(subject: Object) -> bool:
    return subject.metadata.labels.get(names.FREEZE_LABEL) == "True"


def threshold_of(machine_set: MachineSet, owner: MachineDeployment | None, margin: int) -> int:
    """Return the number of machines at which the set freezes."""
    replicas = machine_set.spec.replicas
    if owner is not None:
        with suppress(InputError):
            limits = limits_of(owner.spec)
            # The deployment may have shrunk a moment ago, and the set not yet.
            return max(replicas, limits.replicas) + limits.surge + margin
    return 2 * replicas + margin


def overshoots(
    machine_set: MachineSet, before: Collection[Machine], after: Collection[Machine], threshold: int
) -> bool:
    """Whether the set has grown to its threshold, as opposed to having been shrunk below its size.

    `before` and `after` are its machines on either side of its own creations and deletions.
    """
    status, replicas = machine_set.status, machine_set.spec.replicas
    if len(after) < threshold or len(after) <= max(status.replicas, replicas):
        return False
    settled = sum(not (machine.is_terminating or is_arriving(machine)) for machine in before)
    if settled > replicas and len(before) > status.replicas:
        # Somebody else has added machines, unless the set is new or has just been resized.
        return status.observed_generation == machine_set.metadata.generation
    living = sum(not machine.is_terminating for machine in after)
    return min(living, replicas) + _replaced(after) >= threshold


def _replaced(machines: Collection[Machine]) -> int:
    """Count terminating machines that have a successor. Those of a scale-down have none."""
    # Times are in whole seconds: one that came and went within a second has succeeded nobody.
    births = sorted(
        meta.creation_timestamp
        for meta in (machine.metadata for machine in machines)
        if meta.creation_timestamp and meta.creation_timestamp != meta.deletion_timestamp
    )
    lives = [
        (meta.deletion_timestamp, meta.creation_timestamp)
        for meta in (machine.metadata for machine in machines)
        if meta.deletion_timestamp and meta.creation_timestamp
    ]
    count = 0
    for deleted, created in sorted(lives, reverse=True):
        if births and births[-1] >= deleted and births[-1] > created:
            births.pop()
            count += 1
    return count
