"""Keeping `install` from pointing the operator at a cluster that its machines never joined."""

from nodesmith.kube.client import Client
from nodesmith.kube.core import Node
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.scope import Scope
from nodesmith.machines.api import Machine
from nodesmith.machines.api.machine import Phase
from nodesmith.machines.settings import NO_TARGET, MachinesSettings


async def objection(settings: MachinesSettings, control: Client, target: Client | None) -> str:
    """There the operator would find none of its Nodes, and so replace every machine."""
    nodes_at = target if settings.target_kubeconfig else control
    if nodes_at is None or settings.target_kubeconfig == NO_TARGET:
        return ""
    if not await Discovery(control).serves(Machine.resource):
        return ""
    machines = await control.list(Machine, Scope(settings.namespace))
    expected = {each.node_name for each in machines if each.phase == Phase.RUNNING} - {""}
    if not expected or expected & {node.name for node in await nodes_at.list(Node)}:
        return ""
    return (
        f"{'the target' if nodes_at is target else 'this'} cluster has no Node of the Running "
        f"Machines in {settings.namespace}, such as {min(expected)}, so all would be replaced: "
        "name their cluster with --target-kubeconfig"
    )
