"""A pod on a test's own node. It runs `probe.py` where it would run nodesmith."""

import asyncio
import json
import sys
from pathlib import Path

from nodesmith.kube.apply import apply_all
from nodesmith.kube.core import Pod
from nodesmith.kube.meta import Key
from nodesmith.sandbox.node import api
from tests.support.waiting import eventually, until_equal

PROBE = (sys.executable, str(Path(__file__).with_name("probe.py")))


def ours(*args, name="main", **fields):
    return {"name": name, "image": "x", "command": ["nodesmith"], "args": list(args), **fields}


def foreign(name="main", **fields):
    return {"name": name, "image": "x", "command": ["sleep", "1"], **fields}


class Subject:
    """The pod `p` on a test's own node."""

    def __init__(self, cluster, client, namespace, node):
        self.cluster, self.client, self.node = cluster, client, node
        self.key = Key("p", namespace)

    async def create(self, *containers, annotations=None, **spec):
        metadata = {"name": "p", "namespace": self.key.namespace, "annotations": annotations}
        spec = {"nodeName": self.node.name, "containers": containers, **spec}
        return await self.client.create(api.Pod, {"metadata": metadata, "spec": spec})

    async def add(self, kind, name, **fields):
        metadata = {"name": name, "namespace": self.key.namespace}
        body = {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}
        await apply_all(self.client, [body])

    async def status(self):
        path = f"/api/v1/namespaces/{self.key.namespace}/pods/p"
        return json.loads(await self.client.request("GET", path))["status"]

    async def reaches(self, phase):
        async def check():
            status = await self.status()
            assert status["phase"] == phase, status
            return status

        return await eventually(check)

    async def waits_because(self, text):
        async def check():
            [container] = (await self.status()).get("containerStatuses", [{"state": {}}])
            return text in container["state"].get("waiting", {}).get("message", "")

        await eventually(check)

    async def logs(self, *flags):
        args = ("-n", self.key.namespace, "logs", "p", *flags)
        return await asyncio.to_thread(self.cluster.kubectl, *args)

    async def report(self):
        await self.reaches("Running")
        return json.loads(await eventually(lambda: self.logs("--tail=1")))

    async def disappears(self):
        await until_equal(lambda: self.client.find(Pod, *self.key), None)
