"""A stand-in container runtime: pod sandboxes, their network namespaces, and its end of NRI."""

import asyncio
import contextlib
import re
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from pathlib import Path

from nodesmith.devices.agent.sockets import socket_address
from nodesmith.kube.tasks import forever, race
from nodesmith.runtime.live import Live
from nodesmith.sandbox.errors import SandboxError
from nodesmith.sandbox.network.ending import stop_accepting
from nodesmith.sandbox.standins.netns import NetworkNamespace
from nodesmith.sandbox.standins.protowire import Message, encode
from nodesmith.sandbox.standins.trunk import UNIMPLEMENTED, UNKNOWN, StatusError, Trunk

SOCKET = "var/run/nri/nri.sock"
_PLUGIN, _RUNTIME = "nri.pkg.api.v1alpha1.Plugin", "nri.pkg.api.v1alpha1.Runtime"
_EVENTS = {"RunPodSandbox": 1, "StopPodSandbox": 2, "RemovePodSandbox": 3}
_REGISTRATION_SECONDS = 5


@dataclass(frozen=True)
class PodSandbox:
    id: str
    name: str
    namespace: str
    uid: str
    # None on the host's network.
    netns: NetworkNamespace | None

    def encode(self) -> bytes:
        kinds = [encode({1: "ipc"})]
        if self.netns:
            kinds.append(encode({1: "network", 2: self.netns.path}))
        label = encode({1: "io.kubernetes.pod.uid", 2: self.uid})
        linux = encode({3: f"/kubepods/pod{self.uid}", 5: kinds})
        return encode(
            {1: self.id, 2: self.name, 3: self.uid, 4: self.namespace, 5: label, 8: linux}
        )


@dataclass
class Plugin:
    trunk: Trunk = field(init=False)
    # Such as `42-dra-driver-sriov`.
    name: str = ""
    events: int = 0
    has_registered: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class Runtime:
    """It listens while `serving()` is entered. Sandboxes outlast that, as they do a restart."""

    root: Path
    request_timeout: float = 2.0
    # False is NRI up to 0.11, which has only StateChange.
    dedicated_events: bool = True
    # Cut what it sends into multiplexer frames of this many bytes.
    frame_size: int | None = None
    pods_per_synchronize: int = 1000
    # By id. As in containerd, a stopped one is listed until it is removed.
    sandboxes: dict[str, PodSandbox] = field(default_factory=dict)
    # Those that are synchronized, and so get events.
    plugins: Live[tuple[Plugin, ...]] = field(default_factory=lambda: Live(()))
    # Why it closed a plugin's connection, and each error that containerd would only log.
    complaints: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._turn = asyncio.Lock()
        self._sessions: set[asyncio.Task[None]] = set()
        self._server: asyncio.Server | None = None

    @contextlib.asynccontextmanager
    async def serving(self) -> AsyncIterator["Runtime"]:
        await self.start()
        try:
            yield self
        finally:
            await self.stop()

    async def start(self) -> None:
        path = self.root / SOCKET
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        with socket_address(path) as address:
            self._server = await asyncio.start_unix_server(self._accept, address)

    async def stop(self) -> None:
        """Hang up. Pods can still be run and stopped, and no plugin hears of it."""
        if server := self._server:
            self._server = None
            (self.root / SOCKET).unlink(missing_ok=True)
            await stop_accepting(server)
        for session in self._sessions:
            session.cancel()
        await asyncio.gather(*self._sessions, return_exceptions=True)

    async def restart(self) -> None:
        await self.stop()
        await self.start()

    async def until_connected(self) -> Plugin:
        await self.plugins.until(bool)
        return self.plugins.value[-1]

    async def run_pod(
        self, name: str, namespace: str, uid: str, *, host_network: bool = False
    ) -> PodSandbox:
        """Raises SandboxError if a plugin answers with an error, but not if one is late."""
        key = secrets.token_hex(32)
        netns = None if host_network else NetworkNamespace.create(self.root, f"cni-{key[:16]}")
        sandbox = PodSandbox(key, name, namespace, uid, netns)
        try:
            async with self._turn:
                self.sandboxes[key] = sandbox
                await self._tell("RunPodSandbox", sandbox)
        except StatusError as error:
            await self.stop_pod(sandbox)
            await self.remove_pod(sandbox)
            raise SandboxError(f"NRI RunPodSandbox failed: {error}") from None
        return sandbox

    async def stop_pod(self, sandbox: PodSandbox) -> None:
        """Tell the plugins, and then destroy its network namespace."""
        async with self._turn:
            await self._tell_regardless("StopPodSandbox", sandbox)
            if sandbox.netns:
                sandbox.netns.destroy()

    async def remove_pod(self, sandbox: PodSandbox) -> None:
        async with self._turn:
            await self._tell_regardless("RemovePodSandbox", sandbox)
            self.sandboxes.pop(sandbox.id, None)

    async def _tell_regardless(self, event: str, sandbox: PodSandbox) -> None:
        try:
            await self._tell(event, sandbox)
        except StatusError as error:
            self.complaints.append(f"{event}: {error}")

    async def _tell(self, event: str, sandbox: PodSandbox) -> None:
        for plugin in sorted(self.plugins.value, key=lambda plugin: plugin.name):
            if not plugin.events or plugin.events >> (_EVENTS[event] - 1) & 1:
                try:
                    await self._send_event(plugin, event, sandbox)
                except (TimeoutError, ConnectionError, ValueError) as error:
                    self._close(plugin, f"{event}: {str(error) or 'no answer in time'}")

    async def _send_event(self, plugin: Plugin, event: str, sandbox: PodSandbox) -> None:
        if self.dedicated_events:
            try:
                await self._call(plugin, event, encode({1: sandbox.encode()}))
            except StatusError as error:
                if error.code != UNIMPLEMENTED:
                    raise
            else:
                return
        await self._call(plugin, "StateChange", encode({1: _EVENTS[event], 2: sandbox.encode()}))

    async def _call(self, plugin: Plugin, method: str, request: bytes) -> Message:
        return await plugin.trunk.call(_PLUGIN, method, request, self.request_timeout)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        plugin = Plugin()
        plugin.trunk = Trunk(
            reader, writer, lambda *call: _register(plugin, *call), self.frame_size
        )
        session = asyncio.create_task(self._host(plugin))
        self._sessions.add(session)
        session.add_done_callback(self._sessions.discard)
        session.add_done_callback(lambda _: self._close(plugin))

    async def _host(self, plugin: Plugin) -> None:
        try:
            await race(plugin.trunk.receive(), self._welcome(plugin))
        except* (StatusError, TimeoutError, ValueError) as failures:
            self._close(plugin, str(failures.exceptions[0]) or "no answer in time")
        except* ConnectionError:
            pass

    async def _welcome(self, plugin: Plugin) -> None:
        async with asyncio.timeout(_REGISTRATION_SECONDS):
            await plugin.has_registered.wait()
        milliseconds = round(self.request_timeout * 1000)
        request = encode(
            {2: "simulated", 3: "v1", 4: _REGISTRATION_SECONDS * 1000, 5: milliseconds}
        )
        plugin.events = (await self._call(plugin, "Configure", request)).number(2)
        async with self._turn:
            await self._synchronize(plugin)
            self.plugins.set((*self.plugins.value, plugin))
        await forever()

    async def _synchronize(self, plugin: Plugin) -> None:
        rest, size = list(self.sandboxes.values()), self.pods_per_synchronize
        while True:
            part, rest = rest[:size], rest[size:]
            containers = [encode({1: pod.id[::-1], 2: pod.id, 3: "main"}) for pod in part]
            request = encode({1: [pod.encode() for pod in part], 2: containers, 3: bool(rest)})
            answer = await self._call(plugin, "Synchronize", request)
            if not rest:
                return
            if not answer.number(2):
                raise ValueError("the plugin does not handle a Synchronize in parts")

    def _close(self, plugin: Plugin, complaint: str = "") -> None:
        if complaint:
            self.complaints.append(f"closed the plugin: {complaint}")
        plugin.trunk.writer.transport.abort()
        self.plugins.set(tuple(each for each in self.plugins.value if each is not plugin))


def _register(plugin: Plugin, service: str, method: str, request: Message) -> bytes:
    if (service, method) != (_RUNTIME, "RegisterPlugin"):
        raise StatusError(UNIMPLEMENTED, f"method {method} of service {service}")
    name, index = request.text(1), request.text(2)
    if not (re.fullmatch(r"[\w.+-]+", name) and re.fullmatch("[0-9]{2}", index)):
        raise StatusError(UNKNOWN, f"invalid plugin name {name!r} or index {index!r}")
    plugin.name = f"{index}-{name}"
    plugin.has_registered.set()
    return b""
