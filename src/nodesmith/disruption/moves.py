"""Following one pod's volumes off a node and on to the next. No I/O."""

import re

from msgspec.structs import replace

from nodesmith.disruption.facts import Facts
from nodesmith.disruption.kinds import Resident
from nodesmith.disruption.options import DrainOptions
from nodesmith.disruption.state import MAX_VOLUMES, Move, Volume
from nodesmith.kube.core import Node


def move_for(pod: Resident, facts: Facts, options: DrainOptions) -> Move | None:
    """Return what to wait for once the pod is evicted, if anything."""
    shared = {claim for other in facts.pods if other.uid != pod.uid for claim in other.claims}
    own = (facts.volumes.get(claim) for claim in sorted(pod.claims - shared))
    volumes = tuple(volume for volume in own if volume and is_attached(volume, facts.node))
    if not volumes:
        return None
    detach_by = facts.at + pod.grace + options.detach_timeout
    return Move(pod=str(pod.key), uid=pod.uid, volumes=volumes[:MAX_VOLUMES], detach_by=detach_by)


def advance(move: Move, facts: Facts, options: DrainOptions) -> tuple[Move | None, str]:
    """Return what is left of a move, and a warning if it was given up."""
    if any(pod.uid == move.uid and not pod.is_terminating for pod in facts.pods):
        return None, ""  # It was recorded ahead of an eviction that did not happen.
    if move.reattach_by is None:
        attached = [volume.name for volume in move.volumes if is_attached(volume, facts.node)]
        if attached and facts.at < move.detach_by:
            return move, ""
        if attached:
            return None, f"volumes of pod {move.pod} did not detach in time: {', '.join(attached)}"
        move = replace(move, reattach_by=facts.at + options.reattach_timeout)
    has_arrived = all(volume.name in facts.attached_elsewhere for volume in move.volumes)
    return (None if has_arrived or facts.at >= (move.reattach_by or facts.at) else move), ""


def is_attached(volume: Volume, node: Node) -> bool:
    # Each plugin wraps the id in its own way, as in kubernetes.io/csi/DRIVER^ID.
    whole_id = re.compile(rf"(?<![\w-]){re.escape(volume.id)}(?![\w-])")
    return any(whole_id.search(attached.name) for attached in node.status.volumes_attached)
