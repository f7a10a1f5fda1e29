"""Machines in the operator: its Lease, its clusters, and the parts that run in them."""

from msgspec.structs import replace

from nodesmith.kube.meta import Key
from nodesmith.kube.tasks import forever
from nodesmith.machines.api import Machine, MachineClass, MachineDeployment, MachineSet
from nodesmith.machines.clusters import open_clusters
from nodesmith.machines.settings import MachinesSettings
from nodesmith.runtime.context import Context
from nodesmith.runtime.manager import Area

# machine-controller-manager's own, so that the two never work at the same time.
LEASE_NAME = "machine-controller-manager"


def machines_area(settings: MachinesSettings, home: str) -> Area:
    """`home` is the operator's namespace, which counts unless the settings name another."""
    settings = replace(settings, namespace=settings.namespace or home)
    return Area(
        name="machines",
        lease=Key(LEASE_NAME, settings.namespace),
        run=lambda context: _run(context, settings),
        requires=(MachineClass, Machine, MachineSet, MachineDeployment),
    )


async def _run(control: Context, settings: MachinesSettings) -> None:
    async with open_clusters(control, settings):
        await forever()
