"""Keeps `local.inventory` current."""

import asyncio
from contextlib import suppress

from nodesmith.devices.agent.node import Local
from nodesmith.devices.discovery import scan
from nodesmith.devices.selection import as_recorded
from nodesmith.kube.backoff import jittered
from nodesmith.runtime.conditions import condition

PERMISSIONS = ()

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
        with suppress(TimeoutError):
            async with asyncio.timeout(jittered(pause)):
                await local.rescan.wait()


async def _scan(local: Local) -> None:
    async with local.hardware:
        # A pod may get or give up a device meanwhile, where that takes no change of driver.
        before = dict(local.prepared.value or {})
        found = await asyncio.to_thread(scan, local.options.host_root)
        local.inventory.set(as_recorded(found, {**before, **(local.prepared.value or {})}))
