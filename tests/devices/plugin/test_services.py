import asyncio
import contextlib
import random
import shutil
import socket

import grpc
import pytest

from nodesmith.devices.agent.sockets import socket_address
from nodesmith.devices.api.policy import DRIVER
from nodesmith.devices.plugin import plugin, rpc, services
from nodesmith.devices.plugin.ledger import Ledger
from nodesmith.devices.plugin.protocol import health_pb2, registration_pb2
from nodesmith.errors import NodesmithError
from nodesmith.kube.tasks import background
from nodesmith.sandbox.node import dra
from tests.support.claims import VFIO, VFS
from tests.support.waiting import eventually, until_equal

HTTP2 = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


def sockets(rig):
    return [rig.folder / "dra.sock", rig.root / dra.REGISTRY / f"{DRIVER}-reg.sock"]


async def test_registration_survives_whatever_the_kubelet_does(rig, monkeypatch):
    monkeypatch.setattr(services, "REGISTRATION_TIMEOUT", 0.05)
    monkeypatch.setattr(services, "LOOK_INTERVAL", 0.05)
    ref = await rig.claim(VFS[:1], VFIO)
    async with rig.process(), background(plugin.run(rig.local, rig.ledger, rig.detach)):
        await until_equal(lambda: rig.condition("Registered"), ("False", "KubeletSilent"))
        refusal = registration_pb2.RegistrationStatus(error="too old")
        await rpc.call(sockets(rig)[1], rpc.REGISTRATION, "NotifyRegistrationStatus", refusal, 30)
        assert rig.condition("Registered") == ("False", "KubeletRefused")
        for wipe in (
            lambda: None,
            lambda: None,
            sockets(rig)[0].unlink,
            lambda: shutil.rmtree(rig.root / dra.REGISTRY),
            lambda: shutil.rmtree(rig.folder),
        ):
            wipe()
            await eventually(lambda: all(path.exists() for path in sockets(rig)))
            async with rig.kubelet.watching():
                await rig.kubelet.until_registered(DRIVER)
                assert (await rig.prepare(ref)).error == ""
            assert rig.condition("Registered") == ("True", "AsExpected")
            assert list(rig.stored()) == [ref.uid]
    assert not any(path.exists() for path in sockets(rig))


async def test_garbage_on_either_socket_harms_nobody(rig):
    noise = random.Random(1).randbytes(100_000)
    methods = (
        f"/{rpc.DRA.full_name}/NodePrepareResources",
        f"/{rpc.REGISTRATION.full_name}/NotifyRegistrationStatus",
    )
    async with rig.agent():
        for path, method in zip(sockets(rig), methods, strict=True):
            for garbage in (b"", b"GET / HTTP/1.1\r\n\r\n", noise, HTTP2 + noise):
                with socket_address(path) as address, contextlib.suppress(ConnectionError):
                    _, writer = await asyncio.open_unix_connection(address)
                    writer.write(garbage)
                    writer.close()
                    await writer.wait_closed()
            for name, body, code in (
                (method, b"\xff\xff\xff", "INVALID_ARGUMENT"),
                (method, bytes(5 << 20), "RESOURCE_EXHAUSTED"),
                (f"{method}Twice", b"", "UNIMPLEMENTED"),
            ):
                with pytest.raises(dra.DraError, match=code):
                    await dra.call(path, name, body)
        await rig.prepared(VFS[:1], VFIO)


async def test_a_second_agent_leaves_the_first_alone(rig):
    async with rig.agent():
        with pytest.raises(NodesmithError, match="another agent"):
            await plugin.run(rig.local, Ledger(rig.local), rig.detach)
        await rig.prepared(VFS[:1], VFIO)


async def test_health_follows_the_sockets(rig, monkeypatch):
    monkeypatch.setattr(services, "LOOK_INTERVAL", 3600)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    answer = health_pb2.HealthCheckResponse
    direct = [("grpc.enable_http_proxy", 0)]
    async with (
        rig.agent(health_port=port),
        grpc.aio.insecure_channel(f"127.0.0.1:{port}", direct) as channel,
    ):

        async def check(service):
            request = health_pb2.HealthCheckRequest(service=service).SerializeToString()
            call = channel.unary_unary("/grpc.health.v1.Health/Check")
            return answer.FromString(await call(request, wait_for_ready=True)).status

        assert await check("") == await check("liveness") == answer.SERVING
        with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
            await check("other")
        sockets(rig)[0].unlink()
        assert await check("") == answer.NOT_SERVING
