"""A deployment with its sets and their machines, as one value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from nodesmith.kube.view import View
from nodesmith.machines import names
from nodesmith.machines.api import Machine, MachineDeployment, MachineSet
from nodesmith.machines.indexes import MACHINES_BY_OWNER, SETS_BY_OWNER
from nodesmith.machines.pools.limits import Limits, Method, limits_of
from nodesmith.machines.pools.members import age_order, whole_number
from nodesmith.machines.pools.templates import essence


def revision_of(machine_set: MachineSet) -> int:
    return whole_number(machine_set.metadata.annotations.get(names.REVISION, ""), 0)


def machines_of(view: View, machine_set: MachineSet) -> list[Machine]:
    owner = machine_set.metadata
    return list(view.lookup(MACHINES_BY_OWNER, owner.uid, owner.namespace))


@dataclass(frozen=True)
class Pool:
    deployment: MachineDeployment
    # The oldest first.
    sets: Sequence[MachineSet]
    # By the name of their set, terminating ones too.
    machines: Mapping[str, Sequence[Machine]]

    @cached_property
    def limits(self) -> Limits:
        return limits_of(self.deployment.spec)

    @cached_property
    def new(self) -> MachineSet | None:
        """The set of the current template. Hashes differ between programs, so none is compared."""
        wanted = essence(self.deployment.spec.template)
        return next(
            (found for found in self._lasting if essence(found.spec.template) == wanted), None
        )

    @cached_property
    def old(self) -> list[MachineSet]:
        return [found for found in self.sets if found is not self.new]

    @cached_property
    def growing(self) -> MachineSet | None:
        """The set that gets any further machines. In a pause, an unused template stays unused."""
        if not self.deployment.spec.paused:
            return self.new
        active = [found for found in self._lasting if found.spec.replicas]
        if self.new and (len(active) != 1 or self.limits.method is Method.IN_PLACE):
            return self.new
        return max(active or self._lasting, key=revision_of, default=None)

    @property
    def writing_order(self) -> list[MachineSet]:
        """The others make room before the growing set takes it, whichever write is the last."""
        return sorted(self.sets, key=lambda found: found is self.growing)

    @cached_property
    def all_machines(self) -> list[Machine]:
        return [machine for found in self.sets for machine in self.machines[found.name]]

    @property
    def is_rolling(self) -> bool:
        """Whether anything is left of an earlier template."""
        return any(map(self.is_in_use, self.old))

    def is_in_use(self, machine_set: MachineSet) -> bool:
        return bool(machine_set.spec.replicas or self.machines[machine_set.name])

    @property
    def _lasting(self) -> list[MachineSet]:
        return [found for found in self.sets if not found.metadata.deletion_timestamp]


def pool_of(view: View, deployment: MachineDeployment) -> Pool:
    owner = deployment.metadata
    sets = sorted(view.lookup(SETS_BY_OWNER, owner.uid, owner.namespace), key=age_order)
    return Pool(deployment, sets, {found.name: machines_of(view, found) for found in sets})
