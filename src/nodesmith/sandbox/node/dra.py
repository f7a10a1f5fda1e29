"""The kubelet's end of plugin registration and of Dynamic Resource Allocation, over real gRPC."""

import asyncio
import contextlib
import stat
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from nodesmith.devices.agent.sockets import socket_address
from nodesmith.kube.tasks import background
from nodesmith.runtime.live import Live
from nodesmith.sandbox.errors import ContainerError
from nodesmith.sandbox.node.command import is_inside, under
from nodesmith.sandbox.standins.protowire import Message, encode

REGISTRY = "var/lib/kubelet/plugins_registry"
_REGISTRATION = "/pluginregistration.Registration"
_DRA = "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin"
_VERSION = "v1.DRAPlugin"
_CALL_SECONDS = 45
_LOOK_SECONDS = 0.1


class DraError(ContainerError):
    """A whole call failed, or there is no plugin to take it."""


class ClaimRef(NamedTuple):
    namespace: str
    uid: str
    name: str


class PreparedDevice(NamedTuple):
    requests: tuple[str, ...]
    pool: str
    name: str
    cdi_ids: tuple[str, ...]


class Prepared(NamedTuple):
    devices: tuple[PreparedDevice, ...]
    error: str


class Registration(NamedTuple):
    socket: Path
    # Tells a socket from the one that a restarted plugin makes in its place.
    made: tuple[int, int]
    endpoint: Path


class DraPlugins:
    """The plugins of the simulated host `root`. They come and go while `watching()` is entered."""

    def __init__(self, root: Path) -> None:
        # By driver name.
        self.registered: Live[Mapping[str, Registration]] = Live({})
        # Why each socket's last registration failed.
        self.refused: dict[Path, str] = {}
        self._root = root

    @contextlib.asynccontextmanager
    async def watching(self) -> AsyncIterator["DraPlugins"]:
        (self._root / REGISTRY).mkdir(parents=True, exist_ok=True)
        try:
            async with background(self._watch()):
                yield self
        finally:
            self.registered.set({})

    async def until_registered(self, driver: str) -> None:
        """Wait for the plugin that is there now, rather than one whose socket has gone."""
        await self.registered.until(lambda found: driver in found and _is_current(found[driver]))

    async def prepare(self, driver: str, claims: Sequence[ClaimRef]) -> dict[str, Prepared]:
        """Return the answer for each claim, by its UID."""
        answers = await self._call(driver, "NodePrepareResources", claims)
        return {
            uid: Prepared(tuple(map(_device, answer.messages(1))), answer.text(2))
            for uid, answer in answers.items()
        }

    async def unprepare(self, driver: str, claims: Sequence[ClaimRef]) -> dict[str, str]:
        """Return each claim's error or "", by its UID."""
        answers = await self._call(driver, "NodeUnprepareResources", claims)
        return {uid: answer.text(1) for uid, answer in answers.items()}

    def endpoint(self, driver: str) -> Path:
        if driver not in self.registered.value:
            raise DraError(f"DRA driver {driver} is not registered")
        return self.registered.value[driver].endpoint

    async def _call(
        self, driver: str, method: str, claims: Sequence[ClaimRef]
    ) -> dict[str, Message]:
        request = encode({1: [encode({1: c.namespace, 2: c.uid, 3: c.name}) for c in claims]})
        response = await call(self.endpoint(driver), f"{_DRA}/{method}", request)
        answers = {entry.text(1): entry.message(2) for entry in response.messages(1)}
        if odd := answers.keys() ^ {claim.uid for claim in claims}:
            raise DraError(f"{method} skipped or made up the claims {', '.join(sorted(odd))}")
        return answers

    async def _watch(self) -> None:
        while True:
            known = self.registered.value
            if (alive := {name: r for name, r in known.items() if _is_current(r)}) != known:
                self.registered.set(alive)
            taken = {each.socket for each in alive.values()}
            for socket in sorted(set((self._root / REGISTRY).glob("[!.]*")) - taken):
                try:
                    await self._register(socket)
                except DraError as error:
                    self.refused[socket] = str(error)
            await asyncio.sleep(_LOOK_SECONDS)

    async def _register(self, socket: Path) -> None:
        if not (made := _made(socket)):
            return
        info = await call(socket, f"{_REGISTRATION}/GetInfo", b"")
        endpoint = under(self._root, info.text(3)) if info.text(3) else socket
        error = ""
        if info.text(1) != "DRAPlugin" or _VERSION not in info.texts(4):
            error = f"a {info.text(1)} of versions {info.texts(4)} is no DRAPlugin of {_VERSION}"
        elif not (is_inside(endpoint, self._root) and _made(endpoint)):
            error = f"the host has no socket {info.text(3)}"
        status = encode({1: not error, 2: error})
        await call(socket, f"{_REGISTRATION}/NotifyRegistrationStatus", status)
        if error:
            raise DraError(error)
        self.refused.pop(socket, None)
        found = Registration(socket, made, endpoint)
        self.registered.set({**self.registered.value, info.text(2): found})


async def call(socket: Path, method: str, request: bytes) -> Message:
    """Make one gRPC call, such as `/package.Service/Method`, on a connection of its own."""
    import grpc  # Only once a node has a plugin.

    # A shared pool would remember that the last plugin at this path did not answer.
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.default_authority", "localhost")]
    name = method.rpartition("/")[2]
    try:
        with socket_address(socket) as address:
            async with grpc.aio.insecure_channel(f"unix:{address}", options) as channel:
                invoke = channel.unary_unary(method, bytes, bytes)
                return Message(await invoke(request, timeout=_CALL_SECONDS))
    except grpc.aio.AioRpcError as error:
        raise DraError(f"{name}: {error.code().name}: {error.details()}") from None
    except (OSError, ValueError) as error:
        raise DraError(f"{name}: {error}") from None


def _device(device: Message) -> PreparedDevice:
    return PreparedDevice(device.texts(1), device.text(2), device.text(3), device.texts(4))


def _made(socket: Path) -> tuple[int, int] | None:
    try:
        found = socket.lstat()
    except OSError:
        return None
    return (found.st_ino, found.st_mtime_ns) if stat.S_ISSOCK(found.st_mode) else None


def _is_current(registration: Registration) -> bool:
    return _made(registration.socket) == registration.made
