"""Rollouts and deletions that an uninstall or a person cuts short."""

import pytest

from nodesmith.kube.core import Namespace, Node, Pod, Secret
from nodesmith.kube.scope import Scope
from nodesmith.machines import names
from nodesmith.machines.api import Machine, MachineClass, MachineDeployment, MachineSet
from nodesmith.machines.driver import Code, DriverError
from nodesmith.machines.release import release
from nodesmith.machines.settings import MachinesSettings
from nodesmith.runtime.footprint import Departure
from tests.machines.controllers.test_health import stage, until_tally

IN_PLACE = {"type": "InPlaceUpdate"}


async def uninstall(fleet, **settings):
    warnings = []
    departure = Departure(fleet.client, None, 1, False, warnings.append, warnings.append)
    await release(MachinesSettings(namespace=fleet.namespace, **settings), departure)
    return "\n".join(warnings)


def is_unmarked(node):
    marks = [key for key in node.metadata.labels if key in names.UPDATE_LABELS]
    is_closed = node.spec.unschedulable or stage(node, "InPlaceUpdate")
    has_taint = any(taint.key == names.ROLLOUT_TAINT for taint in node.spec.taints)
    return not (marks or is_closed or has_taint or node.metadata.annotations)


async def start_update(fleet):
    """Return the name of the pool's one machine, whose drain is waiting for the pod `app`."""
    await fleet.add_class("large")
    await fleet.apply_pool(1, strategy=IN_PLACE)
    await until_tally(fleet, Running=1)
    [name] = await fleet.phases()
    await fleet.add_pod("app", name)
    await fleet.apply_pool(1, "large", strategy=IN_PLACE)
    await fleet.until_phase(name, "Running", f"Draining Node {name}: pods left: 1")
    return name


async def test_an_uninstall_withdraws_an_update_and_the_next_operator_drains_again(fleet):
    async with fleet.operator():
        name = await start_update(fleet)
        await fleet.delete(Pod, "app")
        await fleet.until(Node, name, lambda n: stage(n, "InPlaceUpdate") == "ReadyForUpdate")
    assert f"the in-place update of {name} is unfinished" in await uninstall(fleet)
    assert is_unmarked(await fleet.get(Node, name))

    await fleet.add_pod("newcomer", name)
    async with fleet.operator():
        await fleet.until_evicted("newcomer")
        assert stage(await fleet.get(Node, name), "InPlaceUpdate") == "SelectedForUpdate"


@pytest.mark.parametrize("opened_by", ["uninstall", "person"])
async def test_a_node_that_was_opened_after_its_drain_is_drained_again(fleet, opened_by):
    async def refuse(operation, machine_name):
        if operation == "delete":
            raise DriverError(Code.PERMISSION_DENIED, "not allowed")

    async def allow(operation, machine_name):
        pass

    async with fleet.operator():
        await fleet.running("m")
        fleet.cloud.before = refuse
        await fleet.delete(Machine, "m")
        await fleet.until_phase("m", "Terminating", "not allowed")
    if opened_by == "uninstall":
        assert "the deletion of m is unfinished" in await uninstall(fleet)
        assert stage(await fleet.get(Node, "m"), "Terminating") is None
    else:
        await fleet.patch(Node, "m", {"spec": {"unschedulable": None}})
    await fleet.add_pod("newcomer", "m")
    fleet.cloud.before = allow
    async with fleet.operator():
        await fleet.until_evicted("newcomer")
        assert len(fleet.cloud.vms) == 1
        await fleet.delete(Pod, "newcomer")
        await fleet.until_gone(Machine, "m")
    assert fleet.cloud.vms == {}


async def test_an_unused_installation_releases_no_node_of_another_controller(fleet):
    await fleet.add_node("n")
    claim = {names.MACHINE_NAME_LABEL: "elsewhere"}
    await fleet.mark(Node, "n", finalizers=[names.NODE_FINALIZER], labels=claim)
    node = await fleet.get(Node, "n")
    await fleet.delete(MachineClass, "small")
    await uninstall(fleet)
    assert await fleet.get(Node, "n") == node
    await fleet.add_class()
    await uninstall(fleet)
    assert (await fleet.get(Node, "n")).metadata.finalizers == ()


@pytest.mark.parametrize("leaver", [Machine, MachineSet])
async def test_what_leaves_its_deployment_in_a_rollout_loses_the_marks(fleet, leaver):
    async with fleet.operator():
        name = await start_update(fleet)
        its_set = (await fleet.get(Machine, name)).metadata.owner_references[0].name
        await fleet.patch(MachineDeployment, "workers", {"spec": {"paused": True}})
        await fleet.mark(leaver, name if leaver is Machine else its_set, labels={"pool": "mine"})
        await fleet.until(Node, name, is_unmarked)
        await fleet.until_phase(name, "Running", "The in-place update is over")


async def test_an_uninstall_releases_only_our_secrets_in_a_shared_namespace(fleet):
    shared = f"{fleet.namespace}-shared"
    await fleet.client.create(Namespace, {"metadata": {"name": shared}})
    for name in ("ours", "theirs"):
        metadata = {"name": name, "namespace": shared, "finalizers": [names.SECRET_FINALIZER]}
        await fleet.client.create(Secret, {"metadata": metadata})
    await fleet.add_class(credentialsSecretRef={"name": "ours", "namespace": shared})
    await uninstall(fleet, secret_namespaces=(shared,))
    secrets = await fleet.client.list(Secret, Scope(shared))
    assert [each.name for each in secrets if each.metadata.finalizers] == ["theirs"]
