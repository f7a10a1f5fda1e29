"""Giving nodes their original settings back when tuning is uninstalled."""

import time
from collections.abc import Collection
from contextlib import suppress

from nodesmith.errors import NodesmithError
from nodesmith.kube.client import Client
from nodesmith.kube.core import ConfigMap, DaemonSet, Node
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.errors import NotFoundError
from nodesmith.kube.meta import Key, Object
from nodesmith.kube.scope import Scope
from nodesmith.runtime.footprint import Departure
from nodesmith.runtime.pause import hands_off
from nodesmith.runtime.pausing import stops_on
from nodesmith.runtime.polling import listing, wait_for
from nodesmith.tuning.api import (
    BOOTCMDLINE_ANNOTATION,
    BOOTCMDLINE_DEPS_ANNOTATION,
    DEFAULT_TUNED,
    RENDERED_TUNED,
    Profile,
    Tuned,
)
from nodesmith.tuning.daemonset import DAEMONSET_NAME
from nodesmith.tuning.kernel.published import GENERATED_BY_ANNOTATION
from nodesmith.tuning.openshift import CLUSTER_OPERATOR_NAME, ClusterOperator, MachineConfig
from nodesmith.tuning.reboots import release as reboots

# An agent that has loaded no profile yet may hold its node all the same, and has no annotation to
# remove when it lets go. This covers its pause before it does, and the stopping of TuneD.
UNMARKED_SECONDS = 20.0


async def release(namespace: str, departure: Departure) -> None:
    await reboots.release(namespace, departure)
    client = departure.client
    agents = await client.find(DaemonSet, DAEMONSET_NAME, namespace)
    has_api = await Discovery(client).serves(Profile.resource)
    profiles = await client.list(Profile, Scope(namespace)) if has_api else []
    nodes = await client.list(Node)
    for profile in profiles:
        await _delete(client, Profile, profile.key)
    if profiles:
        departure.report(f"{len(profiles)} Profiles deleted")
    # Paused agents restore nothing.
    if agents and not await stops_on(client, ["tuning"]):
        unmarked = {node.name for node in nodes if node.is_ready and not _is_tuned(node)}
        await _await_agents(departure, unmarked.intersection(each.name for each in profiles))
    await _give_up_on_the_rest(departure)
    await _delete(client, DaemonSet, Key(DAEMONSET_NAME, namespace))
    for name in (RENDERED_TUNED, DEFAULT_TUNED):
        await _delete(client, Tuned, Key(name, namespace))
    await _delete(client, ClusterOperator, Key(CLUSTER_OPERATOR_NAME))
    await _name_what_stays(namespace, departure)


async def _name_what_stays(namespace: str, departure: Departure) -> None:
    client = departure.client
    found: list[Object] = [*await client.list(ConfigMap, Scope(namespace))]
    if await Discovery(client).serves(MachineConfig.resource):
        found += await client.list(MachineConfig)
    if kept := [each for each in found if GENERATED_BY_ANNOTATION in each.metadata.annotations]:
        names = listing([f"{each.resource.kind} {each.name}" for each in kept])
        departure.warn(f"kernel arguments stay, since removing them takes a reboot: {names}")


async def _await_agents(departure: Departure, unmarked: Collection[str]) -> None:
    settled_at = time.monotonic() + min(UNMARKED_SECONDS, departure.timeout / 2)

    async def restoring() -> list[str]:
        waited_for = unmarked if time.monotonic() < settled_at else ()
        return [
            f"node {node.name} is not restored yet"
            for node in await departure.client.list(Node)
            if node.is_ready
            and not hands_off(node)
            and (_is_tuned(node) or node.name in waited_for)
        ]

    late = await wait_for(restoring, departure.timeout, departure.report)
    if late and not departure.force:
        raise NodesmithError(
            f"{listing(late, '; ')}. The tuning agents were left running: see their logs and run "
            "this again, or pass --force to leave those nodes tuned until they reboot"
        )


async def _give_up_on_the_rest(departure: Departure) -> None:
    tuned = [node for node in await departure.client.list(Node) if _is_tuned(node)]
    if tuned:
        names = listing([node.name for node in tuned])
        departure.warn(f"these nodes keep their tuning until they reboot: {names}")
    annotations = dict.fromkeys((BOOTCMDLINE_ANNOTATION, BOOTCMDLINE_DEPS_ANNOTATION))
    for node in tuned:
        with suppress(NotFoundError):
            await departure.client.patch(Node, node.key, {"metadata": {"annotations": annotations}})


def _is_tuned(node: Node) -> bool:
    """An agent removes this annotation last of all."""
    return BOOTCMDLINE_DEPS_ANNOTATION in node.metadata.annotations


async def _delete(client: Client, kind: type[Object], key: Key) -> None:
    with suppress(NotFoundError):
        await client.delete(kind, key)
