"""The controllers that report on policies and propose, on a real API server."""

import contextlib
import time
from datetime import timedelta
from pathlib import Path

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import TestServer
from msgspec.structs import replace

from nodesmith.install.crds import install_definitions
from nodesmith.kube.cache import open_cache
from nodesmith.kube.client import Client
from nodesmith.kube.core import CustomResourceDefinition, Event, Namespace
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.errors import ConflictError
from nodesmith.kube.meta import now
from nodesmith.kube.scope import EVERYTHING, Scope
from nodesmith.kube.tasks import background
from nodesmith.optimize.api import DEFINITIONS
from nodesmith.optimize.api.action import Action
from nodesmith.optimize.api.policy import KINDS, PolicyBinding
from nodesmith.optimize.area import WATCHED
from nodesmith.optimize.controllers import bindings, pruning, sizing, slo
from nodesmith.optimize.controllers.proposing import sync_actions
from nodesmith.optimize.kinds import Deployment, Pod
from nodesmith.optimize.kinds.neighbours import HorizontalPodAutoscaler
from nodesmith.optimize.policies.bindings import binding_problem, horizontal_policy
from nodesmith.optimize.proposals.queries import QUERIES, query_for
from nodesmith.optimize.proposals.resizes import OOM_REASON
from nodesmith.optimize.settings import OptimizeSettings, PrometheusSettings, SloSettings
from nodesmith.optimize.shared import Shared
from nodesmith.optimize.usage.history import OomKill
from nodesmith.optimize.usage.prometheus import Prometheus
from nodesmith.optimize.usage.store import ContainerKey, UsageStore
from nodesmith.optimize.workloads import target_of
from nodesmith.runtime.context import open_context
from nodesmith.runtime.settings import Duration
from tests.optimize.clearing import delete_crds
from tests.support.definitions import install_missing
from tests.support.policies import (
    MB,
    container,
    horizontal,
    steady,
    vertical,
    workload_spec,
)
from tests.support.policies import create as create_all
from tests.support.prometheus import running_prometheus, series
from tests.support.samples import samples_of
from tests.support.waiting import eventually, until_equal

HOME = "default"
EXAMPLE = Path(__file__).parents[3] / "examples" / "optimize" / "policy.yaml"


class Bench:
    def __init__(self, cluster, client):
        self.cluster, self.client, self.usage = cluster, client, UsageStore()
        self._earlier = len(cluster.writes())

    @contextlib.asynccontextmanager
    async def operator(self, *controllers, **settings):
        credentials = await load_credentials(self.cluster.kubeconfig)
        async with (
            Client(credentials, user_agent="operator") as client,
            open_cache(client) as cache,
            open_context(client, cache, "test") as context,
            cache.watch_all(EVERYTHING, dict.fromkeys((*WATCHED, Action), lambda change: None)),
        ):
            shared = Shared(context, OptimizeSettings(namespace=HOME, **settings), self.usage)
            async with background(*(each.run(shared) for each in controllers)):
                yield shared

    def writes(self):
        writes = self.cluster.writes()[self._earlier :]
        return [str(each) for each in writes if each.user_agent.startswith("operator")]

    async def deploy(self, name="web", *containers, replicas=2):
        spec = workload_spec(name, *containers, replicas=replicas)
        body = {"metadata": {"name": name, "namespace": "shop"}, "spec": spec}
        made = await self.client.create(Deployment, body)
        status = {"status": {"replicas": replicas, "readyReplicas": replicas}}
        return await self.client.patch(Deployment, made.key, status, subresource="status")

    async def actions(self):
        return await self.client.list(Action)

    async def only_action(self, holds):
        async def check():
            found = await self.actions()
            assert [holds(each.spec) for each in found] == [True], found
            return found[0]

        return await eventually(check)

    async def warnings(self):
        found = await self.client.list(Event, Scope(field_selector="type=Warning"))
        return sorted(each.reason for each in found if each.metadata.namespace != "kube-system")


@pytest.fixture
async def bare(whole_cluster, client, monkeypatch):
    monkeypatch.setattr(bindings, "PATIENCE", timedelta(milliseconds=20))
    await client.apply(Namespace, {"metadata": {"name": "shop"}})
    return Bench(whole_cluster, client)


@pytest.fixture
async def bench(bare):
    await install_missing(bare.client, DEFINITIONS)
    return bare


def counted(monkeypatch, owner, name):
    """Return a list that gains the key of each reconcile as it ends."""

    async def counting(*args):
        result = await original(*args)
        done.append(args[-1])
        return result

    original, done = getattr(owner, name), []
    monkeypatch.setattr(owner, name, counting)
    return done


async def test_a_resize_from_proposal_to_pruning(bench, monkeypatch):
    client, reconciled = bench.client, counted(monkeypatch, sizing, "_reconcile")
    target = target_of(await bench.deploy())
    policy, _ = await create_all(client, *vertical("Manual"))
    key = ContainerKey.of(target, "app")
    bench.usage.put(key, steady(now=time.time()))
    bench.usage.set_loaded()
    async with bench.operator(sizing):
        first = await bench.only_action(lambda spec: spec.saving.cpu_millis == 1400)
    assert (first.spec.mode, first.spec.target) == ("Manual", target)

    # A restart writes nothing: not before the history is there, not while it is withheld.
    before, history, bench.usage = bench.writes(), bench.usage.history(key), UsageStore()
    async with bench.operator(sizing):
        reconciled.clear()
        bench.usage.is_withheld = lambda key: True
        bench.usage.set_loaded()
        await eventually(lambda: reconciled)
    bench.usage.is_withheld = lambda key: False
    bench.usage.put(key, history)
    reconciled.clear()
    async with bench.operator(sizing, pruning):
        await eventually(lambda: reconciled)
        assert bench.writes() == before

        await client.patch(
            type(policy), policy.key, {"spec": {"settings": {"rateOfResize": "low"}}}
        )
        slower = await bench.only_action(lambda spec: spec.saving.cpu_millis == 200)
        assert slower.metadata.uid == first.metadata.uid

        # A kill does not wait for the cool-down after a success.
        ended = {"status": {"phase": "Succeeded", "finishedAt": now()}}
        await client.patch(Action, first.key, ended, subresource="status")
        bench.usage.add_oom_kill(target, "app", OomKill(time.time(), "pod", 2000 * MB))

        async def reasons():
            found = await bench.actions()
            return {each.name: each.status.phase or each.spec.reason for each in found}

        await until_equal(reasons, {first.name: "Succeeded", f"{first.name}-2": OOM_REASON})
        long_ago = {"status": {"finishedAt": now() - timedelta(days=2)}}
        await client.patch(Action, first.key, long_ago, subresource="status")
        await until_equal(reasons, {f"{first.name}-2": OOM_REASON})

    # Its workload goes while no operator runs.
    bench.cluster.kubectl("delete", "deployment", "web", "-n", "shop")
    async with bench.operator(sizing):
        await until_equal(bench.actions, [])


async def test_a_bare_pod_has_its_recommendation_while_it_lasts(bench):
    body = {
        "metadata": {"name": "lone", "namespace": "shop"},
        "spec": {"containers": [container()]},
    }
    bench.usage.put(ContainerKey("shop", "Pod", "lone", "app"), steady(now=time.time()))
    bench.usage.set_loaded()

    async def is_recommended_until_deleted(pod):
        await bench.only_action(
            lambda spec: (spec.target, spec.mode) == (target_of(pod), "Recommend")
        )
        await bench.client.delete(Pod, pod.key)
        await until_equal(bench.actions, [])

    there_before = await bench.client.create(Pod, body)
    async with bench.operator(sizing):
        await is_recommended_until_deleted(there_before)
        await is_recommended_until_deleted(await bench.client.create(Pod, body))


async def test_an_approval_that_the_cache_has_not_seen_is_not_overwritten(bench, monkeypatch):
    target = target_of(await bench.deploy())
    await create_all(bench.client, *vertical("Manual"))
    bench.usage.put(ContainerKey.of(target, "app"), steady(now=time.time()))
    bench.usage.set_loaded()
    async with bench.operator(sizing):
        stale = await bench.only_action(bool)
    await bench.client.patch(Action, stale.key, {"spec": {"approved": True}})
    async with bench.operator() as shared:
        monkeypatch.setattr(shared.context.cache, "lookup", lambda *args: [stale])
        for wanted in ([], [replace(stale.spec, reason="another")]):
            with pytest.raises(ConflictError):
                await sync_actions(shared, ["Resize"], wanted, target=target)
    assert [each.spec for each in await bench.actions()] == [replace(stale.spec, approved=True)]


async def test_scaling_follows_the_metrics_and_a_restart_changes_nothing(bench, monkeypatch):
    async def answer(request):
        value = metrics.get((await request.post())["query"])
        if value == "down":
            return web.Response(status=503)
        result = [{"metric": {}, "value": [0, str(value)]}] if value else []
        return web.json_response(
            {"status": "success", "data": {"resultType": "vector", "result": result}}
        )

    def operator(stabilization):
        queries = {"ResponseTime": "time_of_$service", "Transaction": "calls"}
        timing = SloSettings(
            interval=Duration(milliseconds=30),
            stabilization=Duration(seconds=stabilization),
            queries=queries,
        )
        url = f"http://127.0.0.1:{server.port}"
        return bench.operator(slo, slo=timing, prometheus=PrometheusSettings(url=url))

    async def rounds():
        start = len(reconciled)
        await eventually(lambda: len(reconciled) >= start + 3)

    metrics, reconciled = {}, counted(monkeypatch, slo._Scaler, "reconcile")
    objectives = [{"name": "ResponseTime", "value": 300}, {"name": "Transaction", "value": 10}]
    await bench.deploy(replicas=4)
    await create_all(bench.client, *horizontal(objectives=objectives)[:2])
    bench.cluster.kubectl("expose", "deployment", "web", "-n", "shop", "--name=front", "--port=80")
    app = web.Application()
    app.router.add_post("/api/v1/query", answer)
    async with TestServer(app, host="127.0.0.1") as server:
        async with operator(3600):
            await until_equal(bench.warnings, ["NoMetric"])
            assert await bench.actions() == []
            metrics.update(time_of_front=450, calls="NaN")
            up = await bench.only_action(lambda spec: spec.replicas.after == 6)
            assert (up.spec.mode, up.spec.saving.cpu_millis) == ("Automatic", -2000)
            assert up.spec.evidence == (
                "ResponseTime of Service front is 450, for an objective of 300",
            )
            metrics.update(time_of_front=150)
            await until_equal(bench.actions, [])
        async with operator(3600):
            await rounds()
            assert await bench.actions() == []
        metrics.update(calls="down")
        async with operator(0):
            await rounds()
            assert await bench.actions() == []
            metrics.update(calls=1)
            down = await bench.only_action(lambda spec: spec.replicas.after == 2)
            assert down.spec.mode == "Manual"
        before = bench.writes()
        async with operator(3600):
            await rounds()
            assert bench.writes() == before
            hpa = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}
            body = {
                "metadata": {"name": "hpa", "namespace": "shop"},
                "spec": hpa | {"maxReplicas": 9},
            }
            await bench.client.create(HorizontalPodAutoscaler, body)
            await until_equal(bench.actions, [])


async def test_the_built_in_queries_measure_what_their_objectives_mean(tmp_path):
    def counter(metric, labels, rate):
        return series(metric, labels, [(at + ago, 1e6 + rate * ago) for ago in range(-180, 1, 15)])

    at, lines = int(time.time()) - 600, []
    istio = {
        "reporter": "destination",
        "destination_service_namespace": "shop",
        "destination_service_name": "front",
    }
    vllm = {"namespace": "shop", "service": "front"}
    for metric, labels, rate in (
        ("istio_request_duration_milliseconds_sum", istio, 1000),
        ("istio_request_duration_milliseconds_count", istio, 4),
        ("istio_requests_total", istio, 4),
        ("vllm:request_inference_time_seconds_sum", vllm, 3),
        ("vllm:request_inference_time_seconds_count", vllm, 2),
        ("vllm:request_queue_time_seconds_sum", vllm, 1),
        ("vllm:request_queue_time_seconds_count", vllm, 2),
    ):
        for instance in "ab":
            lines += counter(metric, labels | {"instance": instance}, rate)
    for metric, value in (("vllm:num_requests_running", 7), ("vllm:kv_cache_usage_perc", 0.6)):
        for instance in "ab":
            lines += series(metric, vllm | {"instance": instance}, [(at, value)])
    with running_prometheus(tmp_path, lines) as url:
        async with Prometheus(PrometheusSettings(url=url)) as prometheus:
            measured = [
                (await prometheus.query(query_for(name, {}, workload="web", **vllm), at))[0].value
                for name in QUERIES
            ]
    assert measured == pytest.approx([250, 1500, 500, 7, 4, 60])


@pytest.mark.parametrize("has_conditions", [True, False], ids=["ours", "with an empty status"])
async def test_a_void_binding_is_reported_once(bare, monkeypatch, has_conditions):
    async def reasons():
        found = await bare.client.get(PolicyBinding, "right-size-web", HOME)
        return [each.reason for each in found.status.conditions]

    for definition in () if has_conditions else DEFINITIONS:
        if definition.kind in KINDS:
            crd = definition.manifest()
            schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
            schema["properties"]["status"] = {"type": "object"}
            await delete_crds(bare.client, [crd["metadata"]["name"]])
            await bare.client.create(CustomResourceDefinition, crd)
    await install_missing(bare.client, DEFINITIONS)
    bare.cluster.kubectl("apply", "-f", str(EXAMPLE))
    reconciled = counted(monkeypatch, bindings, "_reconcile")
    writes = []
    for _ in range(2):
        reconciled.clear()
        async with bare.operator(bindings):
            await eventually(lambda: len(set(reconciled)) == 2)
            await until_equal(bare.warnings, ["NoMatch"])
        writes.append(bare.writes())
    assert writes[0] == writes[1]
    assert await reasons() == ["NoMatch"] * has_conditions
    if has_conditions:
        async with bare.operator(bindings):
            bare.cluster.kubectl("create", "deployment", "web", "--image=app")
            await until_equal(reasons, ["AsExpected"])
    else:
        assert len(writes[0]) == 1


@pytest.mark.parametrize("crds", ["ours", "upstream's"])
async def test_the_samples_apply_unchanged_and_count(bare, crds):
    samples = samples_of("optimize")
    for crd in () if crds == "ours" else (samples / "crds").glob("policy.*"):
        await delete_crds(bare.client, [yaml.safe_load(crd.read_text())["metadata"]["name"]])
        bare.cluster.kubectl("create", "-f", str(crd))
    await install_definitions(bare.client, DEFINITIONS)
    files = (f"--filename={each}" for each in (samples / "manifests").glob("policy_*"))
    bare.cluster.kubectl("apply", "--validate=strict", *files)
    name = "topology-processor"
    spec = workload_spec(name, container(name))
    made = await bare.client.create(
        Deployment, {"metadata": {"name": name, "namespace": HOME}, "spec": spec}
    )
    bare.cluster.kubectl("expose", "deployment", name, "--port=80")
    bare.usage.put(ContainerKey.of(target_of(made), name), steady(now=time.time()))
    bare.usage.set_loaded()
    async with bare.operator(sizing) as shared:
        action = await bare.only_action(lambda spec: spec.mode == "Manual")
        cache = shared.context.cache
        assert [binding_problem(cache, each) for each in cache.list(PolicyBinding)] == [None, None]
        assert horizontal_policy(cache, made).down.mode == "Disabled"
    assert action.spec.containers[0].after.requests == {"cpu": "300m", "memory": "384M"}
