"""Which VMs belong to no machine, and may be deleted."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from nodesmith.machines.api import Machine
from nodesmith.machines.driver import ListedInstance
from nodesmith.machines.indexes import vm_key
from nodesmith.machines.lifecycle import UNBORN
from nodesmith.machines.preservation import is_preserved


@dataclass(frozen=True, slots=True)
class Strays:
    doomed: list[ListedInstance] = field(default_factory=list)
    # Ours, but new enough that their Machine may yet turn up, as after a restore.
    young: list[ListedInstance] = field(default_factory=list)
    # Made by something else with the same cluster tags. They are only reported.
    foreign: list[ListedInstance] = field(default_factory=list)


def find_strays(
    vms: Iterable[ListedInstance], machines: Iterable[Machine], owner: str, made_before: datetime
) -> Strays:
    by_name = {machine.name: machine for machine in machines}
    in_use = {vm_key(machine.spec.provider_id) for machine in by_name.values()}
    strays = Strays()
    for vm in vms:
        namesake = by_name.get(vm.machine_name)
        if vm_key(vm.provider_id) in in_use or (namesake and _may_want_it(namesake)):
            continue
        if not owner or vm.owner != owner:
            strays.foreign.append(vm)
        else:
            (strays.doomed if vm.created <= made_before else strays.young).append(vm)
    return strays


def _may_want_it(machine: Machine) -> bool:
    return not machine.spec.provider_id or machine.phase in UNBORN or is_preserved(machine)
