"""Resizing what no policy can bind: lone ReplicaSets, bare pods and DeploymentConfigs."""

import pytest

from nodesmith.kube.client import Client
from nodesmith.kube.errors import TransportError
from nodesmith.kube.patch import PatchType
from nodesmith.optimize import kinds
from nodesmith.optimize.settings import SizingSettings
from nodesmith.sandbox.node.api import NEEDS_MEMORY_ANNOTATION
from tests.optimize.nodes.rig import has_ended, is_clean, kill_after_each_write, serving
from tests.support.actions import BIG, SMALL, UNRESIZABLE, App, operating, uids
from tests.support.rehearsing import eventually
from tests.support.waiting import until_equal

pytestmark = pytest.mark.asyncio(loop_scope="session")

CONTAINER = {"name": "app", "image": "app", "resources": {"requests": BIG}}
HUNGRY = {NEEDS_MEMORY_ANNOTATION: "200Mi"}
AUTOMATIC = SizingSettings(other_kinds="Automatic")


def operator(sandbox, sizing=AUTOMATIC, **options):
    return operating(sandbox, sections={"sizing": sizing}, **options)


async def test_a_replica_set_is_resized_in_place_once_the_setting_allows_it(sandbox):
    app = await App(sandbox, kinds.ReplicaSet).deploy()
    old = await app.pods()
    await app.resize()
    async with operating(sandbox):
        await app.reaches("Recommended", "optimize.sizing.otherKinds")
    async with operator(sandbox):
        await app.reaches("Succeeded", "2 of 2 pods in place")
        await app.client.delete(kinds.Pod, old[0].key)
        assert uids(await app.has_pods(["100m"] * 2)) != uids(old)
        await app.resize(SMALL, SMALL | {"cpu": "9"}, suffix="-huge")
        await app.reaches("Failed", "no edit of a ReplicaSet replaces its pods", "-huge")
    await app.has_pods(["100m"] * 2)
    await app.remove()


async def bare_pod(sandbox, annotations=None, **spec):
    app = await App(sandbox, kinds.Pod).make_namespace()
    metadata = {**app.key._asdict(), "labels": {"app": "web"}, "annotations": annotations}
    body = {"metadata": metadata, "spec": {"containers": [CONTAINER], **spec}}
    await app.client.create(kinds.Pod, body)
    return app, await runs_with(app, BIG)


async def runs_with(app, requests):
    async def check():
        pods = await app.pods()
        assert [pod.is_ready for pod in pods] == [True]
        return pods[0].container_status("app").resources.requests == requests and pods[0]

    return await eventually(check)


async def test_a_bare_pod_is_resized_in_place_and_that_can_be_undone(sandbox):
    app, original = await bare_pod(sandbox)
    async with operator(sandbox, settle=600):
        await app.resize()
        await runs_with(app, SMALL)
        await app.withdraw()
        await eventually(app.is_without_action)
        await runs_with(app, BIG)
    async with operator(sandbox):
        await app.resize(BIG, BIG | {"cpu": "9"}, suffix="-huge")
        await app.reaches("Failed", "does not fit on node", "-huge")
        await runs_with(app, BIG)
        await app.resize()
        await app.reaches("Succeeded", "in place")
    pod = await runs_with(app, SMALL)
    assert (pod.metadata.uid, pod.metadata.annotations) == (original.metadata.uid, {})
    await app.remove()


async def test_otherwise_a_clone_replaces_it_however_often_the_operator_is_killed(sandbox):
    app, original = await bare_pod(sandbox, **UNRESIZABLE)

    async def meddle(mark):
        assert len(await app.pods()) <= 2

    async with serving(app, 1):
        await app.resize()
        lives = await kill_after_each_write(
            sandbox, lambda: has_ended(app), meddle, sizing=AUTOMATIC
        )
    await app.reaches("Succeeded", "resized by a clone")
    clone = await runs_with(app, SMALL)
    assert (clone.spec.node_name, clone.metadata.labels) == (
        original.spec.node_name,
        {"app": "web"},
    )
    assert (clone.metadata.annotations, lives > 8) == ({"kubeturbo.io/action": "resize"}, True)
    await is_clean(app.client)
    await app.client.delete(kinds.Pod, clone.key)


async def test_a_size_that_harms_a_bare_pod_is_not_tried_on_a_clone(sandbox):
    app, original = await bare_pod(sandbox, HUNGRY)
    async with operator(sandbox):
        await app.resize()
        await app.reaches("Failed", "is not ready at that size; undone")
    assert (await runs_with(app, BIG)).metadata.uid == original.metadata.uid
    await app.remove()


class Config(App):
    """A DeploymentConfig whose status says from the start that all is rolled out."""

    def __init__(self, sandbox, monkeypatch):
        super().__init__(sandbox, kinds.DeploymentConfig)
        self.requests, send = [], Client.request

        # A CRD stands in for OpenShift's API, and has neither of these.
        async def request(client, method, path, **options):
            if path.endswith(f"{self.namespace}/deploymentconfigs/web/instantiate"):
                self.requests.append(options["body"])
                await self.roll_out()
                raise TransportError("the answer is lost")
            if "/deploymentconfigs/" in path and options.get("content_type") == PatchType.STRATEGIC:
                options["content_type"] = PatchType.MERGE
            return await send(client, method, path, **options)

        monkeypatch.setattr(Client, "request", request)

    async def make(self, *triggers):
        await self.make_namespace()
        spec = {"triggers": [{"type": each} for each in triggers], "replicas": 1}
        spec["template"] = {"spec": {"containers": [CONTAINER]}}
        await self.add(self.kind.resource.api_version, "DeploymentConfig", spec)
        await self.roll_out()
        await self.resize()
        return self

    async def roll_out(self):
        status = dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"), 1)
        version = (await self.workload()).status.latest_version + 1
        status |= {"observedGeneration": 99, "latestVersion": version}
        await self.client.patch(self.kind, self.key, {"status": status}, subresource="status")


async def test_a_deployment_configs_own_trigger_is_awaited(sandbox, monkeypatch):
    app = await Config(sandbox, monkeypatch).make("ImageChange", "ConfigChange")
    async with operator(sandbox):
        await app.reaches("Running", "rolling out 1 pods")
        await app.roll_out()
        await app.reaches("Succeeded", "by a rollout")
    assert (await app.template(), app.requests) == (SMALL, [])
    await app.remove()


async def test_without_a_trigger_one_rollout_is_forced_each_way(sandbox, monkeypatch):
    app = await Config(sandbox, monkeypatch).make("ImageChange")
    async with operator(sandbox):
        await app.reaches("Failed", "optimize.sizing.forceRollouts is false")
    await app.withdraw()
    await app.resize()
    forcing = SizingSettings(other_kinds="Automatic", force_rollouts=True)
    async with operator(sandbox, forcing, settle=600):
        await app.reaches("Running", "watching the new pods")
        assert (await app.template(), len(app.requests)) == (SMALL, 1)
        await app.withdraw()
        await until_equal(app.action, None)
    request = {"apiVersion": "apps.openshift.io/v1", "kind": "DeploymentRequest", "name": "web"}
    assert app.requests == [request | {"latest": True, "force": True}] * 2
    assert await app.template() == BIG
    await app.remove()
