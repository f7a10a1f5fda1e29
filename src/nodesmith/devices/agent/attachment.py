"""The part of the agent that stays connected to the container runtime's NRI socket."""

import asyncio
import os
from dataclasses import dataclass

import structlog

from nodesmith.devices.agent.attacher import Attacher
from nodesmith.devices.agent.node import Local
from nodesmith.devices.agent.sockets import socket_address
from nodesmith.devices.nri.plugin import Plugin
from nodesmith.errors import NodesmithError
from nodesmith.kube.backoff import Backoff
from nodesmith.kube.tasks import background
from nodesmith.runtime.conditions import condition
from nodesmith.runtime.live import Live

log = structlog.get_logger()


RUNTIME_CONNECTED = "RuntimeConnected"
# Short, since a sandbox that starts before the agent is back gets its interface late.
REDIAL = Backoff(0.05, 1.0)
# A runtime's restart is over sooner, and so changes no condition.
GRACE_SECONDS = 10.0
# A connection that lasted this long makes the next loss a new outage.
STEADY_SECONDS = 5.0
# Where a running runtime has its CRI socket. They are looked for, and never connected to.
CRI_SOCKETS = (
    "/run/containerd/containerd.sock",
    "/run/crio/crio.sock",
    "/run/k3s/containerd/containerd.sock",
    "/run/k0s/containerd.sock",
    "/var/snap/microk8s/common/run/containerd.sock",
)


@dataclass(frozen=True, slots=True)
class Link:
    is_up: bool
    # Why it is not.
    cause: str = ""


async def run(local: Local, attacher: Attacher) -> None:
    if local.options.mode != "STANDALONE":
        return
    # Until then, every pod would pass for one without devices.
    await attacher.attachments.loaded()
    link = Live(Link(False, "the runtime has not finished the handshake"))
    async with attacher.working(), background(report_link(local, link)):
        await _stay_connected(local, attacher, link)


async def _stay_connected(local: Local, attacher: Attacher, link: Live[Link]) -> None:
    def on_ready(runtime: str) -> None:
        log.info("connected to NRI", runtime=runtime)
        link.set(Link(True))
        local.cannot_attach.set("")

    host, options = attacher.cni.host, local.options
    clock = asyncio.get_running_loop().time
    failures = 0
    while True:
        began = clock()
        plugin = Plugin(options.nri_plugin_name, options.nri_plugin_index, attacher, on_ready)
        cause = await _serve(local, attacher, plugin)
        was_up = link.value.is_up
        if cause != link.value.cause:
            log.warning("not connected to NRI", socket=options.nri_socket, cause=cause)
        link.set(Link(False, cause))
        if not was_up:
            # A runtime that is down starts no sandbox, but one that runs without NRI does.
            is_down = await asyncio.to_thread(all, map(host.lacks, CRI_SOCKETS))
            local.cannot_attach.set("" if is_down else _explain(local, cause))
        failures = 1 if was_up and clock() - began > STEADY_SECONDS else failures + 1
        await asyncio.sleep(REDIAL.delay(failures))


async def _serve(local: Local, attacher: Attacher, plugin: Plugin) -> str:
    """Return why the connection ended, or could not be made."""
    try:
        path = await asyncio.to_thread(attacher.cni.host.locate, local.options.nri_socket)
        with socket_address(path) as address:
            reader, writer = await asyncio.open_unix_connection(address)
        try:
            await plugin.serve(reader, writer)
        finally:
            writer.transport.abort()
    except* (OSError, NodesmithError) as errors:
        error = errors.exceptions[0]
        cause = os.strerror(code) if (code := getattr(error, "errno", None)) else str(error)
    else:
        cause = "the runtime shut down"
    return cause


async def report_link(local: Local, link: Live[Link]) -> None:
    """Keep the condition, which follows only a change that lasts."""
    is_false = False
    while True:
        try:
            async with asyncio.timeout(GRACE_SECONDS):
                await link.until(lambda now: now.is_up)
        except TimeoutError:
            message = _explain(local, link.value.cause)
            local.report(condition(RUNTIME_CONNECTED, False, "NriUnavailable", message))
            is_false = True
            continue
        try:
            # Once it has been reported lost, a connection has to last to count.
            async with asyncio.timeout(STEADY_SECONDS if is_false else 0):
                await link.until(lambda now: not now.is_up)
        except TimeoutError:
            local.report(condition(RUNTIME_CONNECTED, True))
            is_false = False
            await link.until(lambda now: not now.is_up)


def _explain(local: Local, cause: str) -> str:
    return (
        f"the agent is not connected to NRI at {local.options.nri_socket} ({cause}), so pods get "
        "no interfaces: check that the container runtime is running, with NRI enabled"
    )
