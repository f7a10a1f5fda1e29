import asyncio
from datetime import timedelta

import pytest

from nodesmith.kube.meta import now
from nodesmith.machines import names
from nodesmith.machines.api import Machine, MachineDeployment, MachineSet
from nodesmith.machines.indexes import controller_uid
from nodesmith.machines.pools.freeze import is_frozen
from tests.machines.pools.rig import HELD, LABELS, template
from tests.support.waiting import eventually


async def until_replaced(rig, machine, count):
    async def check():
        living = [it.name for it in await rig.living()]
        return machine.name not in living and len(living) == count

    await eventually(check)


async def test_a_set_creates_machines_and_replaces_a_failed_one(rig):
    async with rig.operator():
        owner = await rig.create(MachineSet, "pool", replicas=3)
        first, second, _ = await rig.machines(3)
        assert controller_uid(first) == owner.metadata.uid
        assert (first.metadata.labels, first.metadata.finalizers) == (LABELS, ())
        assert first.metadata.annotations == {names.PRIORITY: "3"}
        assert first.name in (await rig.event("SuccessfulCreate")).message
        await rig.set_phase(first, "Failed")
        await until_replaced(rig, first, 3)
        operation = {"state": "Failed", "type": "Create", "errorCode": "ResourceExhausted"}
        await rig.set_phase(second, "CrashLoopBackOff", lastOperation=operation)
        found = await rig.until(MachineSet, lambda it: it.status.failed_machines)
    (failed,) = found.status.failed_machines
    assert (failed.name, failed.last_operation.error_code) == (second.name, "ResourceExhausted")
    assert found.metadata.finalizers == (names.FINALIZER,)


async def test_a_set_adopts_and_releases_by_its_selector(rig):
    stray = await rig.create(Machine, "stray", {"labels": LABELS}, **template()["spec"])
    other = await rig.create(Machine, "other", {"labels": {"pool": "b"}}, **template()["spec"])
    async with rig.operator():
        await rig.create(MachineSet, "pool", replicas=1)
        await rig.until(Machine, controller_uid, stray.name)
        await rig.until(MachineSet, lambda it: it.status.replicas == 1)
        await rig.edit(Machine, stray.name, {"labels": {"pool": "debugging"}})
        await rig.until(Machine, lambda it: not it.metadata.owner_references, stray.name)
        await rig.machines(3)
    assert await rig.get(Machine, "other") == other


async def test_orphaning_a_set_keeps_its_machines(rig):
    async with rig.operator():
        await rig.create(MachineSet, "pool", replicas=2)
        machines = await rig.machines(2)
        delete = ("delete", "-n", rig.namespace, "mcs/pool", "--cascade=orphan", "--wait=false")
        await asyncio.to_thread(rig.cluster.kubectl, *delete)
        await rig.until(MachineSet, lambda it: it.metadata.finalizers == ("orphan",))
    assert await rig.living() == machines


async def test_an_invalid_set_keeps_its_machines_and_can_be_deleted(rig):
    async with rig.operator():
        await rig.create(MachineSet, "pool", replicas=1)
        machines = await rig.machines(1)
        await rig.edit(MachineSet, selector={"matchLabels": {"pool": "b"}})
        problem = await rig.until_reason("Valid", "InvalidSpec", MachineSet)
        assert problem.message.startswith("spec.selector: ")
        await rig.event("InvalidSpec")
        assert await rig.living() == machines
        await rig.delete(MachineSet)
        await rig.until_gone(MachineSet)
    assert await rig.all(Machine) == []


async def test_failed_machines_are_preserved_up_to_the_maximum_and_go_last(rig):
    async with rig.operator():
        await rig.create(MachineSet, "pool", replicas=3, autoPreserveFailedMachineMax=1)
        automatic, wished, excess = await rig.machines(3)
        await rig.edit(Machine, wished.name, {"annotations": {names.PRESERVE: "when-failed"}})
        for machine in (wished, automatic):
            await rig.set_phase(machine, "Failed")
        await rig.until(MachineSet, lambda it: it.status.auto_preserve_failed_machine_count == 1)
        await rig.set_phase(excess, "Failed")
        await until_replaced(rig, excess, 3)
        await rig.edit(MachineSet, replicas=2)
        assert {it.name for it in await rig.machines(2)} == {automatic.name, wished.name}
        await rig.until(MachineSet, lambda it: it.status.preserved_failed_replicas == 2)
        await rig.edit(MachineSet, autoPreserveFailedMachineMax=0)
        await until_replaced(rig, automatic, 2)
        assert not (await rig.get(Machine, wished.name)).is_terminating


async def test_nothing_is_created_or_deleted_during_an_outage(rig):
    async with rig.operator():
        await rig.create(MachineDeployment, "pool", replicas=2)
        failed, _ = await rig.machines(2)
        await rig.settle()
        rig.may_act.set(False)
        await rig.set_phase(failed, "Failed")
        await rig.edit(MachineDeployment, replicas=3, template=template("v2"))
        await rig.until(MachineDeployment, lambda it: it.status.observed_generation == 2)
        await rig.edit(MachineSet, failed.name[:-6], replicas=3)
        await rig.until(MachineSet, lambda it: it.status.observed_generation == 3, failed.name[:-6])
        assert failed.name in [it.name for it in await rig.machines(2)]
        await rig.until_sizes(v1=3)
        async with rig.booting():
            rig.may_act.set(True)
            await rig.until_rolled_out("v2", 3)


@pytest.mark.parametrize("cure", ["annotation", "deletion"])
async def test_a_set_whose_machines_pile_up_freezes(rig, cure):
    async def lose_one():
        (machine,) = await rig.machines(1)
        # Times have whole seconds, and a successor has to be younger.
        await eventually(lambda: now() > machine.metadata.creation_timestamp)
        await rig.hold(machine)
        await rig.delete(Machine, machine.name)
        return machine

    async with rig.operator(safety_up=1):
        await rig.create(MachineDeployment, "pool", replicas=1)
        stuck = [await lose_one(), await lose_one()]
        name = stuck[0].name[:-6]
        await rig.until(MachineSet, is_frozen, name)
        await rig.until(MachineDeployment, is_frozen)
        await rig.until_reason("Frozen", "OverShootingReplicaCount")
        await rig.event("FrozeMachineSet")
        await lose_one()
        await rig.until(MachineSet, lambda it: it.status.replicas == 3, name)
        await rig.settle()
        assert await rig.living() == []
        if cure == "annotation":
            await rig.edit(MachineDeployment, metadata={"annotations": {names.UNFREEZE: "True"}})
        else:
            for machine in stuck:
                await rig.hold(machine, False)
        await rig.machines(1)
        await rig.event("UnfrozeMachineSet")
        await rig.until_reason("Frozen", None)
    for found in (await rig.get(MachineDeployment), await rig.get(MachineSet, name)):
        assert not is_frozen(found)
        assert names.UNFREEZE not in found.metadata.annotations


async def test_a_shrunken_pool_does_not_freeze_on_its_terminating_machines(rig):
    async with rig.operator():
        await rig.create(MachineDeployment, "pool", replicas=8)
        for machine in await rig.machines(8):
            await rig.edit(Machine, machine.name, {"finalizers": [HELD]})
        made = now()
        await eventually(lambda: now() > made)
        for replicas in (1, 2):
            await rig.edit(MachineDeployment, replicas=replicas)
            await rig.machines(replicas)
        found = await rig.until(MachineSet, lambda it: it.status.replicas == 9, machine.name[:-6])
    assert not is_frozen(found)


async def test_a_burst_of_machine_changes_leads_to_few_status_writes(rig):
    size = 250
    async with rig.operator():
        await rig.create(MachineDeployment, "pool", replicas=size)
        await rig.until(MachineDeployment, lambda it: it.status.replicas == size)
        began = now()
        before = len(rig.writes())
        await asyncio.gather(*(rig.set_phase(it, "Running") for it in await rig.living()))
        await rig.until(MachineDeployment, lambda it: it.status.available_replicas == size)
    # Each of the two writes once a second at most, however long this machine takes.
    assert len(rig.writes()) - before <= 2 * ((now() - began) // timedelta(seconds=1) + 3)
    assert [it.verb for it in rig.writes() if it.resource == "machines"] == ["create"] * size
