"""Devices in the operator: its Lease, and the controllers that run under it."""

from nodesmith.devices.api.policy import DeviceAttributes, SriovResourcePolicy
from nodesmith.devices.controllers import drain, node_policy, policy
from nodesmith.devices.settings import DevicesSettings
from nodesmith.kube.meta import Key
from nodesmith.kube.tasks import race
from nodesmith.runtime.context import Context
from nodesmith.runtime.manager import PRIVILEGED_NAMESPACE, Area

LEASE_NAME = "nodesmith-devices"

# Each has `run(context, settings)` and `PERMISSIONS`.
CONTROLLERS = (policy, node_policy, drain)


def devices_area(settings: DevicesSettings) -> Area:
    async def run(context: Context) -> None:
        await race(*(controller.run(context, settings) for controller in CONTROLLERS))

    # dra-driver-sriov has no Deployment to wait for: each agent looks for it on its own node.
    return Area(
        name="devices",
        lease=Key(LEASE_NAME, settings.namespace),
        run=run,
        requires=(SriovResourcePolicy, DeviceAttributes),
        namespace_labels=PRIVILEGED_NAMESPACE,
    )
