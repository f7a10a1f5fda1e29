"""Deletes VMs that we made and that no Machine stands for. The key is a class's."""

from collections.abc import Iterable
from datetime import timedelta

import structlog

from nodesmith.kube.meta import Key, now
from nodesmith.kube.scope import Scope
from nodesmith.machines import metrics
from nodesmith.machines.api import Machine, MachineClass
from nodesmith.machines.controllers.workshop import Workshop, delay_until
from nodesmith.machines.driver import DriverError, ListedInstance, MachineRef
from nodesmith.machines.lifecycle import retry_delay
from nodesmith.machines.orphans import find_strays
from nodesmith.machines.recipes import recipe_of

log = structlog.get_logger()


class OrphanReconciler:
    def __init__(self, workshop: Workshop) -> None:
        self._workshop = workshop
        self._namespace = workshop.settings.namespace
        self._foreign: dict[Key, set[str]] = {}

    def keys(self) -> Iterable[Key]:
        classes = self._workshop.control.cache.list(MachineClass, self._namespace)
        return [*self._foreign, *(found.key for found in classes)]

    async def __call__(self, key: Key) -> timedelta | None:
        machine_class = self._workshop.control.cache.get(MachineClass, *key)
        if machine_class is None:
            self._report(key, ())
            return None
        if not self._workshop.outage.may_act.value:
            return None
        try:
            return await self._sweep(machine_class)
        except DriverError as error:
            log.warning("no search for orphaned vms", code=error.code, error=str(error))
            return retry_delay(error.code, self._workshop.settings, deleting=True)

    async def _sweep(self, machine_class: MachineClass) -> timedelta | None:
        control, settings = self._workshop.control, self._workshop.settings
        cloud = await self._workshop.clouds.of(recipe_of(control.cache, machine_class, settings))
        vms = await cloud.list()
        owner, made_before = cloud.blueprint.owner, now() - settings.orphan_grace
        strays = find_strays(vms, control.cache.list(Machine, self._namespace), owner, made_before)
        self._report(machine_class.key, strays.foreign)
        if strays.doomed:
            # Read after the VMs were, so the Machine of each one listed is in it.
            machines = await control.client.list(Machine, Scope(self._namespace))
            for vm in find_strays(strays.doomed, machines, owner, made_before).doomed:
                orphan = MachineRef(name=vm.machine_name, uid="", provider_id=vm.provider_id)
                await cloud.delete(orphan)
                text = f"Deleted the VM {vm.provider_id}: no Machine {vm.machine_name} has it."
                log.warning("orphaned vm deleted", provider_id=vm.provider_id)
                control.events.warning(machine_class, "OrphanDeleted", text)
        return delay_until(*(vm.created + settings.orphan_grace for vm in strays.young))

    def _report(self, key: Key, foreign: Iterable[ListedInstance]) -> None:
        known = set[str]().union(*self._foreign.values())
        self._foreign.pop(key, None)
        for vm in foreign:
            self._foreign.setdefault(key, set()).add(vm.provider_id)
            if vm.provider_id not in known:
                log.warning("vm has no machine, and is not ours", provider_id=vm.provider_id)
        metrics.FOREIGN_VMS.set(len(set[str]().union(*self._foreign.values())))
