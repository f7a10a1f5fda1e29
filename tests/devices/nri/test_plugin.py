"""The plugin on a socket, whose other end writes messages field by field."""

import asyncio
import contextlib
import random
import socket

import pytest

from nodesmith.devices.nri import plugin as nri
from nodesmith.devices.nri.framing import Connection, Decoder, Kind, Message, ProtocolError, encode
from nodesmith.devices.nri.plugin import Plugin, Sandbox, time_to_answer
from nodesmith.devices.nri.ttrpc import MAX_OPEN_CALLS, StatusError
from nodesmith.errors import NodesmithError
from nodesmith.sandbox.standins import protowire
from nodesmith.sandbox.standins.protowire import encode as fields
from tests.support.waiting import until_equal

SERVICE = "nri.pkg.api.v1alpha1.Plugin"
SANDBOX = Sandbox("s1", "uid", "/var/run/netns/a", has_process=True)


def pod(key="s1"):
    namespaces = [fields({1: "ipc"}), fields({1: "network", 2: "/var/run/netns/a"})]
    return fields({1: key, 2: "web", 3: "uid", 4: "team", 8: fields({5: namespaces}), 9: 77})


class Wire:
    """The runtime's end, and the listener that notes what the plugin makes of it."""

    def __init__(self):
        self.heard, self.ready, self.failure = [], [], None
        self._decoder, self._unread, self._stream = Decoder(), [], -1

    async def start(self, sandbox, seconds):
        self.heard.append(("start", sandbox, pytest.approx(seconds)))
        if self.failure:
            raise self.failure

    async def stop(self, sandbox, seconds):
        self.heard.append(("stop", sandbox, pytest.approx(seconds)))

    async def synchronize(self, sandboxes):
        self.heard.append([each.id for each in sandboxes])

    async def read(self):
        while not self._unread:
            data = await self.reader.read(4096)
            assert data
            self._unread += self._decoder.feed(data)
        return self._unread.pop(0)

    def request(self, method, payload=b"", timeout=0, service=SERVICE):
        self._stream += 2
        body = fields({1: service, 2: method, 3: payload, 4: int(timeout * 1e9)})
        return encode(Message(Connection.PLUGIN, self._stream, Kind.REQUEST, body))

    async def call(self, *args, **options):
        """Return the answer's status and payload."""
        self.writer.write(self.request(*args, **options))
        answer = await self.read()
        assert answer[:3] == (Connection.PLUGIN, self._stream, Kind.RESPONSE)
        response = protowire.Message(answer.data)
        return response.message(1), response.message(2)

    def answer_registration(self, body=b""):
        self.writer.write(encode(Message(Connection.RUNTIME, 1, Kind.RESPONSE, body)))


@pytest.fixture
async def wire():
    wire = Wire()
    ours, theirs = socket.socketpair()
    wire.reader, wire.writer = await asyncio.open_unix_connection(sock=ours)
    reader, writer = await asyncio.open_unix_connection(sock=theirs)
    plugin = Plugin("dra-driver-sriov", "42", wire, wire.ready.append)
    wire.serving = asyncio.create_task(plugin.serve(reader, writer))
    wire.registration = await wire.read()
    yield wire
    wire.serving.cancel()
    await asyncio.gather(wire.serving, return_exceptions=True)
    for each in (wire.writer, writer):
        each.transport.abort()
        with contextlib.suppress(OSError):
            await each.wait_closed()


async def test_configure_may_come_before_the_registration_is_answered(wire):
    assert wire.registration[:3] == (Connection.RUNTIME, 1, Kind.REQUEST)
    request = protowire.Message(wire.registration.data)
    assert (request.text(1), request.text(2)) == ("nri.pkg.api.v1alpha1.Runtime", "RegisterPlugin")
    assert (request.message(3).text(1), request.message(3).text(2)) == ("dra-driver-sriov", "42")

    status, answer = await wire.call("Configure", fields({2: "containerd", 3: "1.7.24"}))
    assert (status.number(1), answer.number(2)) == (0, 0b111)
    await wire.call("Synchronize")
    assert wire.ready == []
    wire.answer_registration()
    await until_equal(lambda: wire.ready, ["containerd 1.7.24"])

    await wire.call("Shutdown")
    assert await wire.serving is None


async def test_a_synchronize_in_parts_counts_only_once_it_is_whole(wire):
    for key, more in (("a", True), ("b", True), ("c", False)):
        assert wire.heard == []
        _, answer = await wire.call("Synchronize", fields({1: pod(key), 2: b"\n\x01c", 3: more}))
        assert answer.number(2) == more
    assert wire.heard == [["a", "b", "c"]]


@pytest.mark.parametrize(
    ("method", "event", "told"),
    [("RunPodSandbox", 1, "start"), ("StopPodSandbox", 2, "stop"), ("RemovePodSandbox", 3, "stop")],
)
async def test_both_forms_of_an_event_mean_the_same(wire, method, event, told):
    await wire.call(method, fields({1: pod()}))
    await wire.call("StateChange", fields({1: event, 2: pod()}))
    status, _ = await wire.call("StateChange", fields({1: 6, 2: pod()}))
    assert status.number(1) == 0
    assert wire.heard == [(told, SANDBOX, 1.6)] * 2


async def test_the_deadline_is_the_calls_own_or_else_the_configured_one(wire):
    await wire.call("Configure", fields({5: 30_000}))
    await wire.call("RunPodSandbox", fields({1: pod()}))
    await wire.call("RunPodSandbox", fields({1: pod()}), timeout=0.5)
    assert [seconds for _, _, seconds in wire.heard] == [29, 0.4]
    assert all(0 < time_to_answer(timeout) < timeout for timeout in (1e-9, 2, 3600))


async def test_a_call_that_fails_leaves_the_connection_open(wire):
    wire.failure = NodesmithError("é" * 50_000)
    status, _ = await wire.call("RunPodSandbox", fields({1: pod()}))
    assert (status.number(1), status.text(2)) == (2, "é" * 4095 + "…")
    assert (await wire.call("CreateContainer"))[0].number(1) == 12
    assert (await wire.call("Configure", service="other"))[0].number(1) == 12
    assert (await wire.call("RunPodSandbox", b"\xff"))[0].number(1) == 3
    assert (await wire.call("RunPodSandbox", fields({1: fields({1: b"\xff"})})))[0].number(1) == 3
    assert (await wire.call("Configure"))[0].number(1) == 0


async def test_every_damaged_request_is_answered(wire):
    seeded = random.Random(1)
    whole = fields({1: SERVICE, 2: "StateChange", 3: fields({1: 1, 2: pod()}), 4: 10**9})
    for stream in range(1, 1000, 2):
        body = bytearray(whole[: seeded.randint(len(whole) - 3, len(whole) + 20)])
        body[seeded.randrange(len(body))] = seeded.randrange(256)
        wire.writer.write(encode(Message(Connection.PLUGIN, stream, Kind.REQUEST, bytes(body))))
        assert (await wire.read()).stream == stream


async def test_messages_that_nobody_waits_for_are_ignored(wire):
    wire.writer.write(encode(Message(Connection.RUNTIME, 99, Kind.RESPONSE, b"")))
    wire.writer.write(encode(Message(Connection.PLUGIN, 1, 3, b"data")))
    assert (await wire.call("Configure"))[0].number(1) == 0


async def test_a_refused_registration_gives_the_runtimes_reason(wire):
    wire.answer_registration(fields({1: fields({1: 2, 2: "invalid plugin index"})}))
    with pytest.raises(StatusError, match="RegisterPlugin failed: invalid plugin index"):
        await wire.serving


async def test_a_flood_of_calls_ends_the_connection(wire):
    wire.writer.write(b"".join(wire.request("Configure") for _ in range(MAX_OPEN_CALLS + 1)))
    with pytest.raises(ProtocolError, match="calls are open at once"):
        await wire.serving


async def test_an_endless_synchronize_is_refused(wire, monkeypatch):
    monkeypatch.setattr(nri, "MAX_SANDBOXES", 1)
    await wire.call("Synchronize", fields({1: pod(), 3: True}))
    status, _ = await wire.call("Synchronize", fields({1: pod()}))
    assert "more than 1 sandboxes" in status.text(2)
    assert wire.heard == []


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(nri, "HANDSHAKE_SECONDS", 0.05)


async def test_a_runtime_that_never_synchronizes_is_given_up(impatient, wire):
    wire.answer_registration()
    with pytest.raises(ProtocolError, match="did not finish the handshake"):
        await wire.serving
