"""A simulated cloud. It lives outside the operator, so it outlasts one that is killed."""

from nodesmith.sandbox.cloud.cloud import Cloud, Vm
from nodesmith.sandbox.cloud.server import open_cloud

__all__ = ["Cloud", "Vm", "open_cloud"]
