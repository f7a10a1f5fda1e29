"""The NRI plugin: one connection's handshake, and the events of pod sandboxes."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

from nodesmith.devices.nri import nri_pb2 as api
from nodesmith.devices.nri.framing import ProtocolError
from nodesmith.devices.nri.ttrpc import UNIMPLEMENTED, Peer, StatusError, parse
from nodesmith.kube.tasks import race

RUNTIME_SERVICE = "nri.pkg.api.v1alpha1.Runtime"
PLUGIN_SERVICE = "nri.pkg.api.v1alpha1.Plugin"
DEFAULT_TIMEOUT = 2.0
# The runtime welcomes one plugin at a time, and containerd 1.7 keeps the socket of one that it
# could not synchronize open without ever calling it.
HANDSHAKE_SECONDS = 30.0
MAX_SANDBOXES = 20_000


class Event(IntEnum):
    RUN = 1
    STOP = 2
    # All that containerd sends when a sandbox fails to start after RUN.
    REMOVE = 3


_METHODS = {
    "RunPodSandbox": Event.RUN,
    "StopPodSandbox": Event.STOP,
    "RemovePodSandbox": Event.REMOVE,
}


@dataclass(frozen=True, slots=True)
class Sandbox:
    id: str
    pod_uid: str
    # The host's path of its network namespace. Empty on the host's network.
    netns: str = ""
    has_process: bool = False


class Listener(Protocol):
    """Each returns within `seconds`. A NodesmithError becomes the runtime's answer."""

    async def start(self, sandbox: Sandbox, seconds: float) -> None: ...

    async def stop(self, sandbox: Sandbox, seconds: float) -> None: ...

    async def synchronize(self, sandboxes: Sequence[Sandbox]) -> None:
        """These are all that the runtime has, the stopped ones too. It returns at once."""


def time_to_answer(timeout: float) -> float:
    """A late answer counts as none, and the pod starts regardless. So leave a margin."""
    return timeout - min(timeout / 5, 1.0)


class Plugin:
    """It serves one connection. `on_ready` gets the runtime's name once events will come."""

    def __init__(
        self, name: str, index: str, listener: Listener, on_ready: Callable[[str], None]
    ) -> None:
        self._registration = api.RegisterPluginRequest(plugin_name=name, plugin_idx=index)
        self._listener = listener
        self._on_ready = on_ready
        self._runtime = ""
        self._timeout = DEFAULT_TIMEOUT
        self._listed: list[Sandbox] = []
        self._synchronized = asyncio.Event()
        self._dismissed = asyncio.Event()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Return when the runtime shuts down. Raises NodesmithError or OSError otherwise."""
        peer = Peer(reader, writer, self._handle)
        await race(peer.run(), self._join(peer))

    async def _join(self, peer: Peer) -> None:
        try:
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                await peer.call(RUNTIME_SERVICE, "RegisterPlugin", self._registration)
                await self._synchronized.wait()
        except TimeoutError:
            raise ProtocolError(
                f"the runtime did not finish the handshake in {HANDSHAKE_SECONDS:g} s"
            ) from None
        self._on_ready(self._runtime)
        await self._dismissed.wait()

    async def _handle(self, call: api.Request) -> bytes:
        match call.method if call.service == PLUGIN_SERVICE else None:
            case "Configure":
                return self._configure(parse(api.ConfigureRequest, call.payload))
            case "Synchronize":
                return await self._synchronize(parse(api.SynchronizeRequest, call.payload))
            case "StateChange":
                change = parse(api.StateChangeEvent, call.payload)
                await self._tell(change.event, change.pod, call)
            case method if method in _METHODS:
                pod = parse(api.PodSandboxEvent, call.payload).pod
                await self._tell(_METHODS[call.method], pod, call)
            case "Shutdown":
                self._dismissed.set()
            case _:
                raise StatusError(UNIMPLEMENTED, f"{call.service} has no method {call.method}")
        return b""

    def _configure(self, request: api.ConfigureRequest) -> bytes:
        self._runtime = f"{request.runtime_name} {request.runtime_version}".strip()
        if request.request_timeout > 0:
            self._timeout = request.request_timeout / 1e3
        events = sum(1 << (event - 1) for event in Event)
        return api.ConfigureResponse(events=events).SerializeToString()

    async def _synchronize(self, request: api.SynchronizeRequest) -> bytes:
        if len(self._listed) + len(request.pods) > MAX_SANDBOXES:
            raise ProtocolError(f"the runtime lists more than {MAX_SANDBOXES} sandboxes")
        self._listed += map(_sandbox, request.pods)
        # A part of the list says nothing of which sandboxes are gone.
        if not request.more:
            listed, self._listed = self._listed, []
            await self._listener.synchronize(listed)
            self._synchronized.set()
        return api.SynchronizeResponse(more=request.more).SerializeToString()

    async def _tell(self, event: int, pod: api.PodSandbox, call: api.Request) -> None:
        # The call's own is shorter when the kubelet's deadline is near.
        timeout = call.timeout_nano / 1e9 if call.timeout_nano > 0 else self._timeout
        if event == Event.RUN:
            await self._listener.start(_sandbox(pod), time_to_answer(timeout))
        elif event in (Event.STOP, Event.REMOVE):
            await self._listener.stop(_sandbox(pod), time_to_answer(timeout))


def _sandbox(pod: api.PodSandbox) -> Sandbox:
    netns = next((each.path for each in pod.linux.namespaces if each.type == "network"), "")
    return Sandbox(pod.id, pod.uid, netns, has_process=pod.pid > 0)
