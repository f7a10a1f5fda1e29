"""Machines, classes and Nodes: what is watched, and which change wakes which reconciler."""

from contextlib import AsyncExitStack
from datetime import timedelta
from typing import Any

from nodesmith.disruption.api import LEDGER_NAME, DisruptionLedger
from nodesmith.disruption.drain import open_drainer
from nodesmith.disruption.ledger import open_ledger
from nodesmith.kube.core import Node, Secret
from nodesmith.kube.informer import Informer
from nodesmith.kube.meta import Key
from nodesmith.kube.mirror import Change
from nodesmith.kube.scope import Scope
from nodesmith.kube.tasks import race
from nodesmith.machines import metrics
from nodesmith.machines.api import Machine, MachineClass, MachineDeployment, MachineSet
from nodesmith.machines.controllers.drains import Drains
from nodesmith.machines.controllers.finalizers import ClassReconciler, SecretReconciler
from nodesmith.machines.controllers.machine import MachineReconciler
from nodesmith.machines.controllers.orphans import OrphanReconciler
from nodesmith.machines.controllers.stray_nodes import StrayNodeReconciler
from nodesmith.machines.controllers.vacancies import Vacancies
from nodesmith.machines.controllers.vm import VmReconciler, needs_cloud
from nodesmith.machines.controllers.workshop import Workshop
from nodesmith.machines.deletion import awaits_permit, step_of
from nodesmith.machines.indexes import (
    CLASSES_BY_SECRET,
    MACHINES_BY_CLASS,
    MACHINES_BY_NODE,
    MACHINES_BY_OWNER,
    MACHINES_BY_VM,
    controller_uid,
    vm_key,
)
from nodesmith.machines.outage import resume_after_outages
from nodesmith.runtime.controller import Controller, priority_of
from nodesmith.runtime.queue import Priority

# A burst of changes leads to one search for orphans, and one look at the guard or a vacancy.
SWEEP_DELAY = timedelta(seconds=5)
GUARD_DELAY = timedelta(milliseconds=200)


async def run_machines(workshop: Workshop) -> None:
    """Run until cancelled."""
    control, target, settings = workshop.control, workshop.target, workshop.settings
    here = Scope(settings.namespace)

    def wake(node_name: str) -> None:
        wiring.wake_machines_of(node_name)

    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        informers: list[Informer[Any]] = [
            await enter(control.cache.watch(kind, here))
            for kind in (Machine, MachineClass, MachineSet, MachineDeployment, Secret)
        ]
        if target:
            informers.append(await enter(target.cache.watch(Node)))
        for informer in informers:
            await informer.synced()
        drains = None
        if target:
            ledger = await enter(open_ledger(target, wake))
            drains = Drains(workshop, target, ledger, await enter(open_drainer(target, wake)))
        wiring = _Wiring(workshop, drains)
        await wiring.run()


class _Wiring:
    def __init__(self, workshop: Workshop, drains: Drains | None) -> None:
        control, settings = workshop.control, workshop.settings
        self._workshop = workshop
        self._cache = control.cache
        self._namespace = settings.namespace
        orphan = OrphanReconciler(workshop)
        self._orphans = Controller(
            "orphan-vms", orphan, keys=orphan.keys, workers=2, resync=settings.orphan_period
        )
        machine, vm = MachineReconciler(workshop, drains), VmReconciler(workshop, self._orphans)
        self._reprieved = machine.reprieved
        self._machines = Controller("machine", machine, keys=machine.keys, workers=settings.workers)
        self._vms = Controller("machine-vm", vm, keys=vm.keys, workers=settings.workers)
        its_class, secret = ClassReconciler(control, settings), SecretReconciler(control, settings)
        self._classes = Controller("machineclass", its_class, keys=its_class.keys)
        self._secrets = Controller("machine-secret", secret, keys=secret.keys)
        self._controllers = [self._machines, self._vms, self._classes, self._secrets, self._orphans]
        self._strays = None
        if workshop.target:
            stray = StrayNodeReconciler(workshop, workshop.target)
            self._strays = Controller("stray-node", stray, keys=stray.keys, workers=2)
            self._controllers.append(self._strays)
        self._vacancies = None
        if drains:
            vacancies = Vacancies(drains)
            self._vacancies = Controller("machine-vacancy", vacancies, keys=vacancies.keys)
            self._controllers.append(self._vacancies)

    async def run(self) -> None:
        watch, here, target = self._cache.watch, Scope(self._namespace), self._workshop.target
        async with AsyncExitStack() as stack:
            enter = stack.enter_async_context
            await enter(watch(Machine, here, self._on_machine))
            await enter(watch(MachineClass, here, self._on_class))
            await enter(watch(MachineSet, here, self._on_set))
            await enter(watch(MachineDeployment, here, self._wake_vacancies))
            others = filter(None, self._workshop.settings.secret_namespaces)
            for namespace in {self._namespace, *others}:
                await enter(watch(Secret, Scope(namespace), self._on_secret))
            if target:
                await enter(target.cache.watch(Node, handler=self._on_node))
                ledger = Scope(name=LEDGER_NAME)
                await enter(target.cache.watch(DisruptionLedger, ledger, self._wake_vacancies))
            with metrics.reporting(lambda: self._cache.list(Machine, self._namespace)):
                await race(
                    *(controller.run() for controller in self._controllers),
                    resume_after_outages(self._workshop.outage.may_act, self._controllers),
                )

    def wake_machines_of(self, node_name: str, priority: Priority = Priority.URGENT) -> None:
        for machine in self._cache.lookup(MACHINES_BY_NODE, node_name, self._namespace):
            self._machines.enqueue(machine.key, priority)

    def _wake_vacancies(self, _: object = None) -> None:
        if self._vacancies:
            self._vacancies.enqueue_all(after=GUARD_DELAY)

    def _on_machine(self, change: Change[Machine]) -> None:
        self._wake_vacancies()
        self._machines.on_change(change)
        if change.alters(lambda m: (needs_cloud(m), step_of(m), m.spec.machine_class)):
            self._vms.on_change(change)
        if change.old and change.alters(lambda machine: machine.spec.provider_id):
            self._wake_copies(change.old)
        if change.alters(lambda machine: machine.spec.machine_class.name):
            for name in filter(None, {m.spec.machine_class.name for m in change.versions}):
                self._classes.enqueue(Key(name, self._namespace))
        if change.alters(lambda machine: (machine.status.current_status, awaits_permit(machine))):
            self._wake_reprieved()
        if change.new is None:
            self._workshop.tokens.forget(change.latest)
            self._orphans.enqueue_all(after=SWEEP_DELAY)
            if self._strays and change.latest.node_name:
                self._strays.enqueue(Key(change.latest.node_name))

    def _on_set(self, change: Change[MachineSet]) -> None:
        if change.alters(lambda machine_set: machine_set.spec.replicas):
            self._wake_reprieved()
            self._wake_vacancies()
        if change.old and change.alters(controller_uid):
            uid = change.latest.metadata.uid
            for machine in self._cache.lookup(MACHINES_BY_OWNER, uid, self._namespace):
                self._machines.enqueue(machine.key, Priority.BULK)

    def _wake_copies(self, former: Machine) -> None:
        """It has given up its VM: either it was a copy, or one of its copies now stands alone."""
        if vm := vm_key(former.spec.provider_id):
            for machine in (former, *self._cache.lookup(MACHINES_BY_VM, vm, self._namespace)):
                self._machines.enqueue(machine.key)
                self._vms.enqueue(machine.key)

    def _wake_reprieved(self) -> None:
        for key in self._reprieved:
            self._machines.enqueue(key, Priority.BULK, after=GUARD_DELAY)
        self._reprieved.clear()

    def _on_class(self, change: Change[MachineClass]) -> None:
        self._classes.on_change(change)
        for key in {key for version in change.versions for key in version.secret_keys}:
            self._secrets.enqueue(key)
        self._wake_users(change.latest, all_of_them=change.alters(lambda c: c.node_template))
        if change.alters(lambda found: found.metadata.generation):
            self._orphans.enqueue(change.latest.key, Priority.BULK, after=SWEEP_DELAY)
        if self._strays and change.old is None:
            self._strays.enqueue_all()

    def _on_secret(self, change: Change[Secret]) -> None:
        key = change.latest.key
        classes = self._cache.lookup(CLASSES_BY_SECRET, str(key), self._namespace)
        if classes or key.namespace == self._namespace:
            self._secrets.on_change(change)
        for machine_class in classes:
            self._wake_users(machine_class, all_of_them=False)

    def _wake_users(self, machine_class: MachineClass, *, all_of_them: bool) -> None:
        for machine in self._cache.lookup(MACHINES_BY_CLASS, *machine_class.key):
            if needs_cloud(machine):
                self._vms.enqueue(machine.key, Priority.BULK)
            if all_of_them:
                self._machines.enqueue(machine.key, Priority.BULK)

    def _on_node(self, change: Change[Node]) -> None:
        self.wake_machines_of(change.latest.name, priority_of(change))
        self._wake_vacancies()
        if self._strays and change.alters(lambda node: node.metadata.deletion_timestamp):
            self._strays.on_change(change)
