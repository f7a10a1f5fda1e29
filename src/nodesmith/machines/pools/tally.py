"""A set as the rollout arithmetic sees it: counted from its Machines, never from its status."""

from collections.abc import Sequence
from dataclasses import dataclass

from nodesmith.machines import names
from nodesmith.machines.api.machine import Machine, Phase
from nodesmith.machines.api.sets import MachineSet
from nodesmith.machines.pools.members import IsAvailable, is_arriving, is_protected, marked_at
from nodesmith.machines.pools.pool import Pool
from nodesmith.machines.pools.replicas import roster_of


@dataclass(frozen=True, slots=True)
class Seat:
    machine: Machine
    # Whether losing the machine would cost the pool availability.
    serves: bool
    is_protected: bool


@dataclass(slots=True)
class Tally:
    """The arithmetic changes a tally as it goes, so each step sees what the last has left."""

    name: str
    replicas: int
    # The machines that the set will keep at this size, the first to go last.
    seats: list[Seat]
    # Machines that are terminating or soon will be.
    leaving: int

    @property
    def vacancies(self) -> int:
        return self.replicas - len(self.seats)

    @property
    def serving(self) -> int:
        return sum(seat.serves for seat in self.seats)

    @property
    def footprint(self) -> int:
        """The most machines that the set has, or will have without another decision."""
        return self.replicas + self.leaving

    @property
    def next_to_go(self) -> Seat | None:
        """Whose seat one replica fewer would take; None if it would take an empty one."""
        return None if self.vacancies or not self.seats else self.seats[-1]

    @property
    def next_cost(self) -> int:
        return int(self.next_to_go is not None and self.next_to_go.serves)

    def resize(self, replicas: int) -> None:
        self.replicas = replicas
        self.leaving += max(0, len(self.seats) - replicas)
        del self.seats[replicas:]


def tally_of(pool: Pool, machine_set: MachineSet, is_available: IsAvailable) -> Tally:
    machines = pool.machines[machine_set.name]
    roster = roster_of(machine_set, machines)
    seats = []
    for machine in reversed(roster.members):
        protected = is_protected(machine) or machine.name in roster.wishes
        if protected and machine.phase == Phase.FAILED:
            # An old one lowers the floor, or it would block the rollout until it expires. A new
            # one does not, or a broken template could cost healthy machines.
            serves = machine_set is not pool.growing
        else:
            serves = is_available(machine) and (protected or marked_at(machine) is None)
        seats.append(Seat(machine, serves, protected))
    tally = Tally(machine_set.name, len(seats), seats, len(machines) - len(seats))
    tally.resize(_size(machine_set, roster.members))
    return tally


def _size(machine_set: MachineSet, members: Sequence[Machine]) -> int:
    """Return the set's replicas, allowing for machines that changed sets since it was written."""
    if machine_set.metadata.deletion_timestamp:
        return 0
    replicas = machine_set.spec.replicas
    present = min(len(members), replicas + sum(map(is_arriving, members)))
    creates = names.SCALE_UP_DISABLED not in machine_set.metadata.labels
    return max(replicas, present) if creates else present
