"""The background process of `sandbox up`. Its arguments are a folder and a number of nodes."""

import asyncio
import signal
import sys
from pathlib import Path

from nodesmith.errors import NodesmithError
from nodesmith.kube.core import ROLE_LABEL_PREFIX, DaemonSet
from nodesmith.kube.tasks import forever, race
from nodesmith.sandbox.detached import READY_FILE
from nodesmith.sandbox.sandbox import Sandbox
from nodesmith.sandbox.standins.hardware import Nic
from nodesmith.tuning.api import DEFAULT_NAMESPACE
from nodesmith.tuning.daemonset import DAEMONSET_NAME

# As after `install` on a plain cluster: no node is tuned until a manifest asks.
_SETTINGS = {"tuning": {"stock": False}}


async def _serve(directory: Path, count: int) -> None:
    nodes = {f"node-{n}": {f"{ROLE_LABEL_PREFIX}worker": ""} for n in range(1, count + 1)}
    async with Sandbox(directory, nodes=nodes, nics=[Nic(vfs=4)], settings=_SETTINGS) as sandbox:
        while not await _agents_are_running(sandbox):
            sandbox.check()
            await asyncio.sleep(0.1)
        (directory / READY_FILE).touch()
        # A part that dies later does not take with it the cluster that the user is working in.
        await forever()


async def _agents_are_running(sandbox: Sandbox) -> bool:
    """Whether the operator, the controllers, the scheduler and the nodes have all done a turn."""
    agents = await sandbox.client.find(DaemonSet, DAEMONSET_NAME, DEFAULT_NAMESPACE)
    return (
        agents is not None
        and agents.status.observed_generation > 0
        and agents.status.number_available == len(sandbox.nodes)
    )


async def _main(directory: Path, count: int) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    await race(_serve(directory, count), stop.wait())


if __name__ == "__main__":
    try:
        asyncio.run(_main(Path(sys.argv[1]), int(sys.argv[2])))
    except NodesmithError as error:
        sys.exit(str(error))
