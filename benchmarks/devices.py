"""One agent with many VFs: from a policy to its slices, preparing claims, and its memory."""

import asyncio
import contextlib
import tempfile
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from benchmarks.report import Figure, memory_mib, peak_memory_mib, percentile, progress
from nodesmith.devices.api.policy import DRIVER
from nodesmith.devices.settings import DEFAULT_NAMESPACE
from nodesmith.devices.slices import ResourceSlice
from nodesmith.fleet.areas import select_areas
from nodesmith.install.crds import install_crds
from nodesmith.kube.cache import Cache, open_cache
from nodesmith.kube.client import Client
from nodesmith.kube.core import Namespace, Node
from nodesmith.kube.credentials import load_credentials
from nodesmith.runtime.live import Live
from nodesmith.sandbox.binaries import ensure_binaries
from nodesmith.sandbox.control_plane import ControlPlane
from nodesmith.sandbox.node.launcher import NODESMITH, confined_environment
from nodesmith.sandbox.process import Process
from nodesmith.sandbox.standins.cni import CniPlugins
from nodesmith.sandbox.standins.nics import Nic, add_nic
from nodesmith.sandbox.standins.runtime import Runtime
from tests.support.claims import ATTACHED, Rig
from tests.support.devices import Publishing, config

VFS = 1024
NICS = [
    Nic(f"0000:{0x10 + 4 * index:02x}:00.0", f"eth{index}", total_vfs=VFS // 8, vfs=VFS // 8)
    for index in range(8)
]
ROUNDS = 10
PREPARES = 500
# As many pods as a kubelet runs by default hold a VF meanwhile, so the checkpoint is full.
HELD = 110
# Long enough for a rescan.
IDLE_SECONDS = 20
PATIENCE = 120
NODE = DEFAULT_NAMESPACE


async def measure() -> list[Figure]:
    with (
        tempfile.TemporaryDirectory() as directory,
        ControlPlane(Path(directory), ensure_binaries(), controllers=False) as plane,
    ):
        progress(f"Making a host with {VFS} VFs")
        root = Path(directory) / "host"
        for nic in NICS:
            add_nic(root, nic)
        CniPlugins(root)
        async with (
            Client(await load_credentials(plane.kubeconfig)) as client,
            open_cache(client) as cache,
            Runtime(root).serving() as runtime,
        ):
            await install_crds(client, select_areas(["devices"]))
            for kind in (Namespace, Node):
                await client.create(kind, {"metadata": {"name": NODE}})
            claims = Rig(client, DEFAULT_NAMESPACE, root)
            async with claims.kubelet.watching():
                with _agent(plane, root) as agent:
                    async with asyncio.timeout(PATIENCE):
                        await claims.kubelet.until_registered(DRIVER)
                        await runtime.until_connected()
                    progress("Timing changes that rewrite every slice")
                    policies = Publishing(client, DEFAULT_NAMESPACE, root)
                    by_policy, by_attributes = await _time_changes(policies, cache)
                    progress(f"Timing {PREPARES} prepares")
                    prepares = await _time_prepares(claims)
                    progress("Letting it idle")
                    await asyncio.sleep(IDLE_SECONDS)
                    agent.check("the agent")
                    idle, peak = memory_mib(agent.pid), peak_memory_mib(agent.pid)
    return [
        Figure("Policy changed to published: worst", max(by_policy), "s", target=1.5),
        Figure("DeviceAttributes changed, debounced: worst", max(by_attributes), "s", target=1.5),
        Figure("Prepare over the socket: median", percentile(prepares, 0.5), "ms"),
        Figure("Prepare over the socket: p99", percentile(prepares, 0.99), "ms", target=50),
        Figure(f"Idle memory after all this, {HELD} VFs in pods", idle, "MiB", target=80),
        Figure("Peak memory", peak, "MiB"),
    ]


@contextlib.contextmanager
def _agent(plane: ControlPlane, root: Path) -> Iterator[Process]:
    flags = [f"--host-root={root}", f"--node-name={NODE}", f"--kubeconfig={plane.kubeconfig}"]
    agent = Process(
        [*NODESMITH, "agent", "devices", *flags],
        log=plane.logs / "agent.log",
        cwd=root,
        env=confined_environment(root, programs=root / "no-programs"),
    )
    try:
        yield agent
    finally:
        agent.kill()


async def _time_changes(policies: Publishing, cache: Cache) -> tuple[list[float], list[float]]:
    changed = Live(None)

    async def timed(change: Callable[[], Awaitable[object]], value: str) -> float:
        def is_published(_: object) -> bool:
            slices = cache.list(ResourceSlice)
            showing = sum(bytes(each.spec.devices).count(f'"{value}"'.encode()) for each in slices)
            return showing == VFS and len({each.spec.pool for each in slices}) == 1

        # The agent's last writes have a debounce too, which would shorten this one's.
        await asyncio.sleep(1.5)
        started = time.perf_counter()
        async with asyncio.timeout(PATIENCE):
            await change()
            await changed.until(is_published)
        return time.perf_counter() - started

    async def one_round(name: str) -> tuple[float, float]:
        labels = {"round": name}
        await policies.apply_attributes(name, {"pool": f"{name}-a"}, labels)
        return (
            await timed(lambda: policies.apply_policy("all", config(labels=labels)), f"{name}-a"),
            await timed(
                lambda: policies.apply_attributes(name, {"pool": f"{name}-b"}, labels), f"{name}-b"
            ),
        )

    async with cache.watch(ResourceSlice, handler=lambda _: changed.set(None)) as slices:
        await slices.synced()
        rounds = [await one_round(f"round-{number}") for number in range(ROUNDS)]
    return [first for first, _ in rounds], [second for _, second in rounds]


async def _time_prepares(claims: Rig) -> list[float]:
    """Each reads its claim and its network from the API server, and syncs its files."""
    await claims.network()
    addresses = [nic.vf_address(index) for index in range(VFS // 8) for nic in NICS]
    times, held = [], deque()
    for number, address in enumerate(addresses[:PREPARES]):
        claim = await claims.claim([address], ATTACHED, pod=f"pod-{number}")
        started = time.perf_counter()
        error = (await claims.prepare(claim)).error
        times.append((time.perf_counter() - started) * 1000)
        held.append(claim)
        if error or (len(held) > HELD and (error := await claims.unprepare(held.popleft()))):
            raise RuntimeError(error)
    return times
