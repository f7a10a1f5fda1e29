"""Simulated kubelets, behind the real API server's node proxy."""

import asyncio
import contextlib
import ssl

import pytest
from aiohttp import web

from nodesmith.errors import NodesmithError
from nodesmith.kube.errors import NotFoundError
from nodesmith.kube.meta import Key
from nodesmith.kube.scope import Scope
from nodesmith.kube.snapshot import Snapshot
from nodesmith.kube.tasks import forever, gather
from nodesmith.optimize.api.action import Target
from nodesmith.optimize.kinds import Node, Pod
from nodesmith.optimize.settings import CheckSettings, KubeletSettings, UsageSettings
from nodesmith.optimize.usage import kubelets as module
from nodesmith.optimize.usage.checkpoints import read_checkpoints
from nodesmith.optimize.usage.kubelets import Kubelets
from nodesmith.optimize.usage.reachability import kubelet_problem
from nodesmith.runtime.settings import Duration
from nodesmith.sandbox.network.serving import serving
from nodesmith.sandbox.node import api
from nodesmith.sandbox.node.kubelet import SimulatedNode
from nodesmith.sandbox.pki import Pki
from tests.optimize.usage.running import running
from tests.support.builders import build
from tests.support.proxy import faulty_proxy, refusal
from tests.support.waiting import eventually

SECOND = Duration(seconds=1)
EMPTY = {"node": {"nodeName": "n"}}


@pytest.fixture
async def node(cluster, client, namespace):
    """It has two replicas of the StatefulSet `db`, which use 100m and 300m."""
    node = SimulatedNode(cluster, namespace, {})
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "1"}
    limits = {"limits": {"cpu": "500m", "memory": "128Mi"}}
    spec = {
        "nodeName": node.name,
        "containers": [{"name": "app", "image": "x", "resources": limits}],
    }
    async with node.running():
        for cpu in ("100m", "300m"):
            metadata = {
                "name": f"db-{cpu}",
                "namespace": namespace,
                "ownerReferences": [owner | {"controller": True}],
                "annotations": {api.CPU_ANNOTATION: cpu, api.THROTTLED_ANNOTATION: "40%"},
            }
            await client.create(Pod, {"metadata": metadata, "spec": spec})

        async def are_ready():
            return all(pod.is_ready for pod in await client.list(Pod, Scope(namespace)))

        await eventually(are_ready)
        yield node
    await client.delete(Node, Key(node.name))
    for pod in await client.list(Pod, Scope(namespace)):
        await client.delete(Pod, pod.key, grace_seconds=0)


def db(store, namespace):
    target = Target(api_version="apps/v1", kind="StatefulSet", namespace=namespace, name="db")
    return store.get(target, "app")


@pytest.mark.usefixtures("checkpointing")
async def test_usage_throttling_and_kills_are_collected_and_survive(client, namespace, node):
    usage = UsageSettings(interval=SECOND, checkpoint_interval=SECOND)
    async with running(client, namespace, usage=usage) as store:
        history = await eventually(lambda: (h := db(store, namespace)) and h.throttling(500) and h)
        assert history.throttling(500) == pytest.approx((40, 40))
        assert history.cpu().percentile(25) == pytest.approx(100, 0.04)
        assert (history.cpu().peak, history.memory().peak) == (pytest.approx(300), 64 * 2**20)
        woken = []
        with store.on_oom_kill(woken.append):
            patch = {"metadata": {"annotations": {api.OOM_KILL_ANNOTATION: "1"}}}
            await client.patch(Pod, Key("db-100m", namespace), patch)
            await eventually(lambda: "db" in [each.name for each in woken])

        async def is_saved():
            saved = db((await read_checkpoints(client, namespace))[0], namespace)
            return saved and saved.oom_kills

        [kill] = await eventually(is_saved)
    assert (kill.pod, kill.limit_bytes) == ("db-100m", 128 * 2**20)
    async with running(client, namespace) as store:
        assert db(store, namespace).oom_kills == (kill,)
        assert db(store, namespace).samples >= history.samples


@pytest.mark.usefixtures("checkpointing")
async def test_a_clean_stop_loses_no_sample(client, namespace, node):
    async with running(client, namespace, usage=UsageSettings(interval=SECOND)) as store:
        await eventually(lambda: db(store, namespace))
        assert len((await read_checkpoints(client, namespace))[0]) == 0
    saved, _ = await read_checkpoints(client, namespace)
    assert db(saved, namespace).samples == db(store, namespace).samples > 0


@pytest.mark.usefixtures("checkpointing")
async def test_a_node_that_does_not_answer_is_a_gap(client, namespace, node):
    path = f"/api/v1/nodes/{node.name}/proxy/stats/summary"
    usage = UsageSettings(interval=SECOND, replicas="busiest")
    async with faulty_proxy(client) as proxy:
        proxy.intercept = lambda seen: refusal(502) if seen.path == path else None
        async with running(proxy.client, namespace, usage=usage) as store:
            await eventually(lambda: sum(seen.path == path for seen in proxy.requests) >= 2)
            assert db(store, namespace) is None
            proxy.intercept = lambda seen: None
            history = await eventually(lambda: db(store, namespace))
    assert history.cpu().percentile(0) == pytest.approx(300, 0.04)


@contextlib.asynccontextmanager
async def kubelet_at_loopback(pki, answer):
    """Yield a Node whose kubelet has a certificate from `pki`."""
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(*pki.issue("kubelet"))
    runner = web.ServerRunner(web.Server(answer, handler_cancellation=True), shutdown_timeout=0.1)
    async with serving(runner, "127.0.0.1", tls) as port:
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
        yield build(Node, {"metadata": {"name": "not-in-the-api"}, "status": status})


async def test_a_direct_call_trusts_only_the_ca_and_falls_back_on_the_proxy(
    cluster, client, tmp_path
):
    tokens = []

    async def answer(request):
        tokens.append(request.headers["Authorization"])
        return web.json_response(EMPTY)

    direct, other = KubeletSettings(direct=True), Pki(tmp_path)
    async with kubelet_at_loopback(other, answer) as node:
        async with Kubelets(client, direct) as kubelets:
            with pytest.raises(NotFoundError, match="not-in-the-api"):
                await kubelets.summary(node)
        assert tokens == []
        async with Kubelets(
            client, KubeletSettings(direct=True, ca_file=str(other.ca_file))
        ) as kubelets:
            assert await kubelets.summary(node) == {}
    async with (
        kubelet_at_loopback(cluster.pki, answer) as node,
        Kubelets(client, direct) as kubelets,
    ):
        assert await kubelets.summary(node) == {}
    assert tokens == [f"Bearer {cluster.pki.admin_token}"] * 2


async def test_replies_are_bounded_in_size_time_and_number(client, monkeypatch):
    monkeypatch.setattr(module, "MAX_SUMMARY_BYTES", 1000)
    node = build(Node, {"metadata": {"name": "n"}})
    load = {"now": 0, "most": 0}

    async def slowly(seen):
        load["now"] += 1
        load["most"] = max(load.values())
        await asyncio.sleep(0.02)
        load["now"] -= 1
        return web.json_response(EMPTY)

    async with faulty_proxy(client) as proxy:
        async with Kubelets(proxy.client, KubeletSettings(concurrency=2)) as kubelets:
            proxy.intercept = slowly
            assert await gather(kubelets.summary(node) for _ in range(8)) == [{}] * 8
            assert load["most"] <= 2
            proxy.answer_next(web.Response(body=b" " * 1001))
            with pytest.raises(NodesmithError, match="larger than"):
                await kubelets.summary(node)
        proxy.intercept = lambda seen: forever()
        hasty = KubeletSettings(timeout=Duration(seconds=0.05))
        async with Kubelets(proxy.client, hasty) as kubelets:
            with pytest.raises(NodesmithError, match="timed out"):
                await kubelets.summary(node)


@pytest.mark.parametrize(
    ("answers", "problem", "asked"),
    [
        (["refuse", "answer", "answer"], "", 2),
        (["refuse", "refuse"], "node n1: ", 2),
        (["hang", "answer"], "timed out", 1),
        ([], "", 0),
    ],
)
async def test_the_check_asks_until_one_kubelet_answers(client, answers, problem, asked):
    async def reply(seen):
        answer = answers[len(proxy.requests) - 1]
        await (forever() if answer == "hang" else asyncio.sleep(0))
        return refusal(403) if answer == "refuse" else web.json_response(EMPTY)

    view = Snapshot(build(Node, {"metadata": {"name": f"n{n}"}}) for n in range(len(answers)))
    check = CheckSettings(
        timeout=Duration(seconds=0.2 if "hang" in answers else 600), concurrency=1
    )
    async with faulty_proxy(client) as proxy, Kubelets(proxy.client, KubeletSettings()) as kubelets:
        proxy.intercept = reply
        found = await kubelet_problem(kubelets, view, check)
    assert (found.startswith(problem), bool(found)) == (True, bool(problem))
    assert len(proxy.requests) <= asked
