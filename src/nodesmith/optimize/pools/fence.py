"""The taint that keeps evicted pods off the nodes that are to be freed next. No I/O."""

from collections.abc import Callable

from msgspec.structs import replace

from nodesmith.kube.core import Taint
from nodesmith.kube.meta import Json, to_json
from nodesmith.optimize.kinds import Node

# Its value is the UID of the Action that is draining another node.
FENCE = "nodesmith.dev/to-be-freed"


def fence_patch(node: Node, uid: str) -> Json:
    ours = Taint(key=FENCE, value=uid, effect="NoSchedule")
    if ours in node.spec.taints:
        return {}
    return {"spec": {"taints": [to_json(each) for each in (*unfenced(node).spec.taints, ours)]}}


def unfence_patch(node: Node, has_ended: Callable[[str], bool]) -> Json:
    kept = [each for each in node.spec.taints if each.key != FENCE or not has_ended(each.value)]
    if len(kept) == len(node.spec.taints):
        return {}
    return {"spec": {"taints": [to_json(each) for each in kept] or None}}


def unfenced(node: Node) -> Node:
    kept = tuple(each for each in node.spec.taints if each.key != FENCE)
    return node if kept == node.spec.taints else replace(node, spec=replace(node.spec, taints=kept))
