import asyncio

from nodesmith.devices.agent.node import Local
from nodesmith.devices.agent.options import AgentOptions
from nodesmith.devices.agent.scanner import look
from nodesmith.devices.device import device_name
from nodesmith.devices.discovery import scan
from nodesmith.sandbox.standins.nics import add_nic, function_at
from tests.support.claims import NIC, VFS, everything_offered


async def test_a_device_that_a_pod_had_only_during_a_scan_is_not_seen_half_bound(tmp_path):
    add_nic(tmp_path, NIC)
    before, name = scan(tmp_path), device_name(VFS[0])
    held = {name: everything_offered(tmp_path)[name]}
    local, loop = Local(None, AgentOptions("node", tmp_path)), asyncio.get_running_loop()

    async def hold(devices):
        local.prepared.set(devices)

    def read(root):
        asyncio.run_coroutine_threadsafe(hold(held), loop).result()
        function_at(root, VFS[0]).unbind()
        found = scan(root)
        asyncio.run_coroutine_threadsafe(hold({}), loop).result()
        return found

    assert await look(local, read) == before
