"""A Machine touches no VM and no Node that is another's, whatever its manifest says."""

from nodesmith.kube.core import Node
from nodesmith.machines import names
from nodesmith.machines.api import Machine, MachineClass
from nodesmith.machines.driver import Code, DriverError
from nodesmith.runtime.conditions import find
from nodesmith.runtime.settings import Duration


async def add_copy(fleet, original):
    metadata = {"labels": dict(original.metadata.labels), "finalizers": [names.FINALIZER]}
    await fleet.add_machine("copy", metadata=metadata, providerID=original.spec.provider_id)
    return await fleet.until(Machine, "copy", lambda m: find(m.status.conditions, "SpecValid"))


async def test_a_copied_machine_is_set_aside_and_its_deletion_spares_the_original(fleet):
    async with fleet.operator():
        original = await fleet.running("m")
        node = await fleet.get(Node, "m")
        await add_copy(fleet, original)
        assert "Machine m has that VM" in (await fleet.until_event("InvalidSpec")).message
        await fleet.delete(Machine, "copy")
        await fleet.until_gone(Machine, "copy")
    assert list(fleet.cloud.vms) == [original.spec.provider_id]
    assert await fleet.get(Node, "m") == node


async def test_a_copy_gets_a_vm_of_its_own_once_it_names_none(fleet):
    async with fleet.operator():
        await add_copy(fleet, await fleet.running("m"))
        await fleet.patch(Machine, "copy", {"spec": {"providerID": None}})
        cured = await fleet.until_phase("copy", "Running")
    assert (cured.node_name, len(fleet.cloud.vms)) == ("copy", 2)
    assert find(cured.status.conditions, "SpecValid") is None


async def test_the_label_node_alone_gives_a_machine_no_node(fleet):
    async def refuse(operation, machine_name):
        if operation == "create":
            raise DriverError(Code.INTERNAL, "no")

    fleet.cloud.before = refuse
    await fleet.add_node("control-plane", "other:///1")
    node = await fleet.get(Node, "control-plane")
    async with fleet.operator():
        await fleet.add_machine("m", metadata={"labels": {"node": node.name}})
        await fleet.until_phase("m", "CrashLoopBackOff")
        await fleet.delete(Machine, "m")
        await fleet.until_gone(Machine, "m")
    assert await fleet.get(Node, node.name) == node


async def test_an_idle_operator_leaves_the_nodes_of_another_controller_alone(fleet):
    await fleet.delete(MachineClass, "small")
    claim = {"finalizers": [names.NODE_FINALIZER], "labels": {names.MACHINE_NAME_LABEL: "theirs"}}
    for name in ("theirs", "abandoned"):
        await fleet.add_node(name)
        await fleet.mark(Node, name, **claim)
    theirs = await fleet.get(Node, "theirs")
    await fleet.delete(Node, "abandoned")
    quick = {"creation_timeout": Duration(milliseconds=1), "drain_timeout": Duration(seconds=2)}
    async with fleet.operator(**quick):
        await fleet.until_gone(Node, "abandoned")
    assert await fleet.get(Node, "theirs") == theirs
