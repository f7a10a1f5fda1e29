"""The executor of each type of Action, and all that executors may do."""

from nodesmith.optimize.actions import quota, resize, scale
from nodesmith.optimize.actions.executor import Executor
from nodesmith.optimize.api.action import ActionType
from nodesmith.runtime.permissions import Permission

EXECUTORS: dict[ActionType, Executor] = {
    "Resize": resize,
    "Scale": scale,
}

PERMISSIONS: tuple[Permission, ...] = (
    *quota.PERMISSIONS,
    *resize.PERMISSIONS,
    *scale.PERMISSIONS,
)
