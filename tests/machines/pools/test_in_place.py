from nodesmith.kube.core import Node
from nodesmith.machines import names
from nodesmith.machines.api import Machine, MachineDeployment, MachineSet
from nodesmith.machines.indexes import controller_uid
from tests.machines.pools.rig import template
from tests.support.waiting import eventually


async def begin(rig, replicas, **update):
    strategy = {"type": "InPlaceUpdate", "inPlaceUpdate": update}
    await rig.create(MachineDeployment, "pool", replicas=replicas, strategy=strategy)
    machines = await rig.machines(replicas)
    for machine in machines:
        await rig.join(machine)
    await rig.until_rolled_out("v1", replicas)
    await rig.edit(MachineDeployment, template=template("v2"))
    for name in map(rig.node_name, machines):
        await rig.until(Node, lambda it: names.CANDIDATE_FOR_UPDATE in it.metadata.labels, name)
    return machines


async def selected(rig):
    chosen = {
        it.name for it in await rig.nodes() if names.SELECTED_FOR_UPDATE in it.metadata.labels
    }
    return [it for it in await rig.living() if it.node_name in chosen]


async def until_unlabelled(rig, machine):
    await rig.until(Node, lambda it: list(it.metadata.labels) == ["rig"], rig.node_name(machine))


async def update(rig, machine):
    await rig.set_phase(machine, "InPlaceUpdating")
    await rig.edit(Node, rig.node_name(machine), {"labels": {names.UPDATE_RESULT: "successful"}})
    await rig.set_phase(machine, "InPlaceUpdateSuccessful")
    await until_unlabelled(rig, machine)


async def test_machines_are_updated_one_by_one_and_none_is_replaced(rig):
    async with rig.operator():
        machines = await begin(rig, 3, maxUnavailable=1)
        for done in (1, 2, 3):
            (machine,) = await eventually(lambda: selected(rig))
            await update(rig, machine)
            await rig.until_sizes(v1=3 - done, v2=done)
            assert await selected(rig) == []
            await rig.set_phase(machine, "Running")
        await rig.until_reason("Progressing", "NewMachineSetAvailable")
    (new,) = [it for it in await rig.all(MachineSet) if it.spec.replicas]
    after = await rig.all(Machine)
    assert [it.metadata.uid for it in after] == [it.metadata.uid for it in machines]
    for machine in after:
        assert controller_uid(machine) == new.metadata.uid
        assert machine.metadata.labels == new.metadata.labels | {"node": machine.node_name}
    for node in await rig.nodes():
        assert not node.metadata.annotations
        assert names.ROLLOUT_TAINT not in [it.key for it in node.spec.taints]


async def test_a_manual_update_takes_only_the_nodes_that_a_person_selects(rig):
    async with rig.operator():
        first, _ = await begin(rig, 2, orchestrationType="Manual")
        assert await selected(rig) == []
        await rig.edit(Node, rig.node_name(first), {"labels": {names.SELECTED_FOR_UPDATE: "true"}})
        await update(rig, first)
        await rig.set_phase(first, "Running")
        await rig.until_sizes(v1=1, v2=1)
        await rig.until(MachineDeployment, lambda it: it.status.available_replicas == 2)
        assert await selected(rig) == []


async def test_a_failed_update_stops_the_rollout_until_it_is_rolled_back(rig):
    async with rig.operator():
        machines = await begin(rig, 2)
        (machine,) = await eventually(lambda: selected(rig))
        await rig.edit(Node, machine.node_name, {"labels": {names.UPDATE_RESULT: "failed"}})
        await rig.set_phase(machine, "InPlaceUpdateFailed")
        await rig.until(MachineDeployment, lambda it: it.status.available_replicas == 1)
        assert [it.name for it in await selected(rig)] == [machine.name]
        await rig.edit(MachineDeployment, rollbackTo={})
        for machine in machines:
            await until_unlabelled(rig, machine)
        await rig.edit(MachineDeployment, replicas=3)
        await rig.machines(3)
        await rig.until_sizes(v1=3, v2=0)


async def test_an_update_in_place_needs_a_target_cluster(rig):
    async with rig.operator(has_target=False):
        await rig.create(MachineDeployment, "pool", strategy={"type": "InPlaceUpdate"})
        problem = await rig.until_reason("Valid", "InvalidSpec")
    assert problem.message.startswith("spec.strategy.type: ")
