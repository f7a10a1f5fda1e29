"""A pod that serves files from a claim, reached as a scan's result server is."""

import errno
import os
import random

import aiohttp
import pytest

from nodesmith.kube.connector import TidyConnector
from nodesmith.kube.errors import KubeError
from nodesmith.sandbox.errors import SandboxError
from nodesmith.sandbox.node.api import PersistentVolume
from nodesmith.sandbox.node.kubelet import SimulatedNode
from tests.sandbox.node.subject import PROBE, Subject, ours
from tests.support.waiting import eventually, until_equal

SERVER = ours(
    "serve",
    "/data",
    env=[{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
    ports=[{"name": "files", "containerPort": 8443}],
    readinessProbe={"tcpSocket": {"port": "files"}},
    volumeMounts=[{"name": "data", "mountPath": "/data"}],
)
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
SERVICE = {"selector": {"app": "files"}, "ports": [{"port": 8443, "targetPort": "files"}]}
LARGE = random.Random(0).randbytes(1_000_000)


@pytest.mark.asyncio(loop_scope="session")
async def test_a_claim_is_bound_served_filled_and_deleted(bare_sandbox):
    sandbox = bare_sandbox
    client, kubectl = sandbox.client, sandbox.kubectl
    node = SimulatedNode(sandbox.control_plane, "a", {}, program=PROBE)
    pod = Subject(sandbox.control_plane, client, "default", node)
    proxy = "/api/v1/namespaces/default/pods/p:8443/proxy"
    async with node.running(), aiohttp.ClientSession(connector=TidyConnector()) as session:
        with sandbox.storage.paused():
            await pod.add("PersistentVolumeClaim", "c", spec=CLAIM)
            volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "c"}}]
            await pod.create(SERVER, volumes=volumes)
            await pod.waits_because("claim c is not bound")
            with pytest.raises(SandboxError, match="no volume yet"):
                sandbox.volume("c", "default")
        await pod.add("Service", "s", spec=SERVICE)
        await kubectl("label", "pod/p", "app=files")
        url = f"http://{await kubectl('get', 'svc/s', '-o=jsonpath={.spec.clusterIP}')}:8443"
        assert url.startswith("http://127.")

        [container] = (await pod.reaches("Running"))["containerStatuses"]
        assert not container["ready"]
        with pytest.raises(aiohttp.ClientError):
            await session.get(url)
        with pytest.raises(KubeError, match="connection refused"):
            await client.request("GET", f"{proxy}/go")
        volume = sandbox.volume("c", "default")
        (volume / "go").touch()
        await kubectl("wait", "--for=condition=Ready", "pod/p")

        with sandbox.storage.full("c", "default"):
            async with session.put(f"{url}/file", data=b"x") as answer:
                assert answer.reason == os.strerror(errno.ENOSPC)
        async with session.put(f"{url}/file", data=LARGE) as answer:
            assert answer.ok
        assert (volume / "file").read_bytes() == LARGE
        assert await client.request("GET", f"{proxy}/file") == LARGE

        await kubectl("delete", "pod/p", "pvc/c", "svc/s")
        await until_equal(lambda: client.list(PersistentVolume), [])
        await eventually(lambda: not volume.exists())
