"""Machines that name another Machine's VM, as one made from `kubectl get -o yaml` does."""

from nodesmith.kube.view import View
from nodesmith.machines.api import Machine
from nodesmith.machines.api.machine import Phase
from nodesmith.machines.indexes import MACHINES_BY_VM, vm_key
from nodesmith.machines.pools.members import age_order


def original_of(view: View, machine: Machine) -> Machine | None:
    """Return the Machine that had this one's VM first. A copy is never given a phase."""
    if machine.phase != Phase.NEW or not machine.spec.provider_id:
        return None
    vm = vm_key(machine.spec.provider_id)
    claimants = view.lookup(MACHINES_BY_VM, vm, machine.metadata.namespace)
    first = min(claimants, key=lambda it: (it.phase == Phase.NEW, age_order(it)), default=machine)
    return None if first.name == machine.name else first
