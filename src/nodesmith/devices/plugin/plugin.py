"""The kubelet plugin as a part of the agent."""

import asyncio
import fcntl
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from nodesmith.devices.agent.node import Local
from nodesmith.devices.plugin.attachments import Detach
from nodesmith.devices.plugin.ledger import Ledger
from nodesmith.devices.plugin.preparer import Preparer
from nodesmith.devices.plugin.recovery import Recovery
from nodesmith.devices.plugin.services import Services
from nodesmith.devices.plugin.status import status_controller
from nodesmith.errors import NodesmithError
from nodesmith.kube.tasks import background
from nodesmith.runtime.disk import sync_folder


async def run(local: Local, ledger: Ledger, detach: Detach) -> None:
    """`ledger` is shared with the part that runs CNI, and outlives a failure of this one."""
    preparer = Preparer(local, ledger, detach)
    services, recovery = Services(local, preparer), Recovery(local, ledger, preparer)
    async with _sole_owner(ledger.path.parent):
        jobs = [_keep_records(local, ledger, preparer, recovery)]
        if local.options.health_port >= 0:
            in_cluster = local.context.client.credentials.in_cluster
            jobs.append(services.serve_health("[::]" if in_cluster else "127.0.0.1"))
        try:
            async with background(*jobs):
                while True:
                    await services.listen()
                    # Whatever removed the sockets may have taken the whole folder.
                    if ledger.is_loaded and not ledger.path.exists():
                        await ledger.commit(even_unchanged=True)
        finally:
            # gRPC cancels its calls without waiting for them, and one may be binding a driver.
            async with preparer.turn:
                recovery.leave()


async def _keep_records(
    local: Local, ledger: Ledger, preparer: Preparer, recovery: Recovery
) -> None:
    status = status_controller(local, ledger)
    ledger.on_change = status.enqueue
    await recovery.load()
    async with background(preparer.resume(), recovery.review()):
        await status.run()


@asynccontextmanager
async def _sole_owner(folder: Path) -> AsyncIterator[None]:
    """Two agents on one checkpoint would overwrite each other's records."""
    descriptor = await asyncio.to_thread(_open_folder, folder)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise NodesmithError(f"another agent is using {folder}") from None
        yield
    finally:
        os.close(descriptor)


def _open_folder(folder: Path) -> int:
    if not folder.is_dir():
        folder.mkdir(mode=0o750, parents=True, exist_ok=True)
        sync_folder(folder.parent)
    return os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
