"""The executor of each type of Action, and all that executors may do."""

from nodesmith.optimize.actions import add_node, move, quota, remove_node, resize, scale
from nodesmith.optimize.actions.executor import Executor
from nodesmith.optimize.actions.routed import Routed
from nodesmith.optimize.api.action import ActionType
from nodesmith.runtime.permissions import Permission

EXECUTORS: dict[ActionType, Executor] = {
    "Resize": Routed(resize),
    "Scale": Routed(scale),
    "Move": move,
    "RemoveNode": remove_node,
    "AddNode": add_node,
}

PERMISSIONS: tuple[Permission, ...] = (
    *quota.PERMISSIONS,
    *resize.PERMISSIONS,
    *scale.PERMISSIONS,
    *remove_node.PERMISSIONS,
)
