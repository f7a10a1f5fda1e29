"""Keeps `local.inventory` current."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from nodesmith.devices.agent.node import Local
from nodesmith.devices.api.node import Function
from nodesmith.devices.device import Device
from nodesmith.devices.discovery import scan
from nodesmith.devices.selection import as_recorded
from nodesmith.kube.backoff import jittered
from nodesmith.kube.tasks import background
from nodesmith.runtime.conditions import condition
from nodesmith.runtime.interpreter import return_free_memory

DISCOVERED = "Discovered"
INTERVAL = 15.0
RETRY_INTERVAL = 2.0


async def run(local: Local) -> None:
    # Until then, a VF in a pod would look like one that has lost its interface or its driver.
    await local.prepared.until(lambda prepared: prepared is not None)
    while True:
        local.rescan.clear()
        try:
            await _scan(local)
        except OSError as error:
            message = f"cannot read the host's devices, so the last inventory stays: {error}"
            local.report(condition(DISCOVERED, False, "ScanFailed", message))
            pause = RETRY_INTERVAL
        else:
            local.report(condition(DISCOVERED, True))
            pause = INTERVAL
        return_free_memory()
        with suppress(TimeoutError):
            async with asyncio.timeout(jittered(pause)):
                await local.rescan.wait()


async def _scan(local: Local) -> None:
    async with local.hardware:
        local.inventory.set(await look(local, scan))


async def look(local: Local, read: Callable[[Path], Iterable[Function]]) -> tuple[Function, ...]:
    """Scan while pods come and go. A device that one had at any time meanwhile is as recorded."""
    held: dict[str, Device] = {}

    def note(prepared: Mapping[str, Device] | None) -> bool:
        held.update(prepared or {})
        return False

    note(local.prepared.value)
    async with background(local.prepared.until(note)):
        found = await asyncio.to_thread(read, local.options.host_root)
    note(local.prepared.value)
    return as_recorded(found, held)
