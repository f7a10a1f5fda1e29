"""Handing back Nodes, Secrets and permits when machines is uninstalled. No machine is deleted.

Machine objects keep their finalizers: without them, deleting one would leak its VM.
"""

from collections.abc import Collection
from contextlib import suppress
from functools import partial

from nodesmith.disruption.cordon import holder_of_cordon, uncordon_patch
from nodesmith.disruption.release import end_permits
from nodesmith.kube.client import Client
from nodesmith.kube.core import Node, Secret
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.errors import NotFoundError
from nodesmith.kube.meta import Json, to_json
from nodesmith.kube.patch import PatchType
from nodesmith.kube.revise import revise
from nodesmith.kube.scope import Scope
from nodesmith.machines import deletion, in_place, names, preservation
from nodesmith.machines.api import Machine, MachineClass
from nodesmith.machines.api.machine import Phase
from nodesmith.machines.nodes import is_claimed_elsewhere, own_node
from nodesmith.machines.patches import pruned
from nodesmith.machines.settings import NO_TARGET, MachinesSettings
from nodesmith.runtime.footprint import Departure
from nodesmith.runtime.ownership import finalizer_patch
from nodesmith.runtime.polling import listing

_TAINTS = (names.ROLLOUT_TAINT, names.PRESERVED_TAINT)
_CONDITIONS = (deletion.CONDITION, in_place.CONDITION, preservation.CONDITION)
_MID_UPDATE = (Phase.UPDATING, Phase.UPDATE_FAILED)


async def release(settings: MachinesSettings, departure: Departure) -> None:
    control = departure.client
    has_api = await Discovery(control).serves(Machine.resource)
    machines = await control.list(Machine) if has_api else []
    ours = [each for each in machines if each.metadata.namespace == settings.namespace]
    classes = await control.list(MachineClass, Scope(settings.namespace)) if has_api else []
    in_use = bool(ours or classes)
    if not settings.target_kubeconfig:
        # Another namespace's operator marks its nodes just as we do.
        spared = {each.node_name for each in machines} - {each.node_name for each in ours}
        await _release_nodes(control, ours, spared, in_use=in_use)
    elif settings.target_kubeconfig != NO_TARGET and departure.target:
        await _release_nodes(departure.target, ours, spared=(), in_use=in_use)
    await _release_secrets(control, settings, classes)
    if ours:
        departure.warn(
            f"Machines remain in {settings.namespace}, and their VMs keep running: "
            f"{listing([each.name for each in ours])}. Deleting them takes an operator"
        )
    if leaving := [each.name for each in ours if each.is_terminating]:
        departure.warn(
            f"the deletion of {listing(leaving)} is unfinished. The next operator drains again, "
            "by force if drainTimeout has passed by then"
        )
    if updating := [each.node_name for each in ours if each.phase in _MID_UPDATE]:
        departure.warn(
            f"the in-place update of {listing(updating)} is unfinished, and pods may return: "
            "cordon what is not fit for them"
        )


async def hand_back(settings: MachinesSettings, departure: Departure) -> None:
    """The next controller drains and deletes as we do, but would never end a permit."""
    prefix = f"{names.HOLDER_PREFIX}{settings.namespace}/"
    if client := departure.target if settings.target_kubeconfig else departure.client:
        await end_permits(client, lambda each: each.holder.startswith(prefix))


def node_release_patch(node: Node) -> Json:
    """Return the merge patch that takes our finalizer, taints, cordon and holds off a Node."""
    uncordon = uncordon_patch(node) if _is_ours(holder_of_cordon(node)) else {}
    metadata = finalizer_patch(node, names.NODE_FINALIZER, present=False).get("metadata", {})
    annotations = uncordon.get("metadata", {}).get("annotations", {})
    # Without the second annotation, the first is somebody else's.
    if names.SCALE_DOWN_DISABLED_BY_US in node.metadata.annotations:
        annotations |= dict.fromkeys((names.SCALE_DOWN_DISABLED, names.SCALE_DOWN_DISABLED_BY_US))
    if annotations:
        metadata["annotations"] = annotations
    spec = uncordon.get("spec", {})
    kept = [taint for taint in node.spec.taints if taint.key not in _TAINTS]
    if len(kept) < len(node.spec.taints):
        spec["taints"] = [to_json(taint) for taint in kept]
    return pruned(metadata=metadata, spec=spec)


async def _release_nodes(
    client: Client, ours: Collection[Machine], spared: Collection[str], *, in_use: bool
) -> None:
    nodes = {node.name: node for node in await client.list(Node)}
    for machine in ours:
        if node := own_node(machine, nodes.get(machine.node_name)):
            with suppress(NotFoundError):
                nodes[node.name] = await _withdraw(client, node)
    for node in nodes.values():
        if node.name not in spared and (in_use or not is_claimed_elsewhere(node)):
            await revise(client, node, node_release_patch)
    await end_permits(client, lambda each: _is_ours(each.holder) and each.node not in spared)


async def _release_secrets(
    client: Client, settings: MachinesSettings, classes: Collection[MachineClass]
) -> None:
    """In another namespace, a finalizer that no class of ours asks for is another operator's."""
    named = {key for each in classes for key in each.secret_keys}
    patch_for = partial(finalizer_patch, finalizer=names.SECRET_FINALIZER, present=False)
    for namespace in {settings.namespace, *filter(None, settings.secret_namespaces)}:
        for secret in await client.list(Secret, Scope(namespace)):
            if namespace == settings.namespace or secret.key in named:
                await revise(client, secret, patch_for)


def _is_ours(holder: str) -> bool:
    return holder.startswith(names.HOLDER_PREFIX)


async def _withdraw(client: Client, node: Node) -> Node:
    """Take back all that calls the node drained, before it is uncordoned: an updater reads that."""
    said = [found.type for found in node.status.conditions if found.type in _CONDITIONS]
    if said:
        patch = {"status": {"conditions": [{"type": each, "$patch": "delete"} for each in said]}}
        node = await client.patch(
            Node, node.key, patch, subresource="status", patch_type=PatchType.STRATEGIC
        )
    if node.metadata.labels.keys() & names.UPDATE_LABELS:
        labels, annotations = dict.fromkeys(names.UPDATE_LABELS), {names.UPDATE_FAILED_REASON: None}
        metadata = {"labels": labels, "annotations": annotations}
        node = await client.patch(Node, node.key, {"metadata": metadata})
    return node
