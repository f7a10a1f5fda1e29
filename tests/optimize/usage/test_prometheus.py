"""Against the real Prometheus, which holds three days."""

import ssl
import time
from types import SimpleNamespace

import numpy as np
import pytest
from aiohttp import web

from nodesmith.errors import InputError
from nodesmith.kube.meta import Key
from nodesmith.optimize.kinds import Deployment
from nodesmith.optimize.settings import PrometheusSettings, UsageSettings
from nodesmith.optimize.usage import importing
from nodesmith.optimize.usage.checkpoints import Checkpoints, read_checkpoints
from nodesmith.optimize.usage.history import DAY, HOUR, History
from nodesmith.optimize.usage.importing import read_histories
from nodesmith.optimize.usage.packing import pack
from nodesmith.optimize.usage.prometheus import Prometheus, PrometheusError
from nodesmith.optimize.usage.store import ContainerKey, UsageStore
from nodesmith.runtime.settings import Duration
from nodesmith.sandbox.network.serving import serving
from nodesmith.sandbox.pki import Pki
from tests.optimize.usage.running import running
from tests.support.prometheus import running_prometheus, series
from tests.support.waiting import eventually

SHOP = "usage-shop"
ODD = 'a.b"} or {x=~"\\é|.*'
WEB = ContainerKey(SHOP, "Deployment", "web", "app")
MIB = 2**20


def container(pod, times, cores, memory, *, namespace=SHOP, quota=None, **labels):
    labels = {"namespace": namespace, "pod": pod, "container": "app", "cluster": "a"} | labels

    def counter(metric, rate):
        return series(metric, labels, ((at, (at - times[0]) * rate) for at in times))

    def gauge(metric, value):
        return series(metric, labels, ((at, value(at)) for at in times))

    yield from counter("container_cpu_usage_seconds_total", cores)
    yield from gauge("container_memory_working_set_bytes", memory)
    if quota:
        yield from counter("container_cpu_cfs_throttled_seconds_total", cores / 3)
        yield from gauge("container_spec_cpu_quota", quota)
        yield from gauge("container_spec_cpu_period", lambda at: 100_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    end = int(time.time()) // HOUR * HOUR - HOUR
    start = end - 3 * DAY
    # A rollout, a day's gap, and a restart of the new pod's container.
    old = range(start + 1, start + DAY, 60)
    new = range(end - DAY + 1, end, 60)
    late = new[-60:]
    owner = {"namespace": SHOP, "pod": "oddly-named", "owner_kind": "DaemonSet", "cluster": "a"}
    spike = old[2]
    lines = [
        *container("web-5d4f8b7c9d-x2x4z", old, 0.1, lambda at: (900 if at == spike else 90) * MIB),
        *container("web-5d4f8b7c9d-x2x4z", old[:60], 9, lambda at: 9999 * MIB, container=""),
        *container("web-6f7b8c9d5f-b2b4c", new[:-60], 0.3, lambda at: 200 * MIB, id="first"),
        *container(
            "web-6f7b8c9d5f-b2b4c", late, 0.3, lambda at: 200 * MIB, id="second",
            quota=lambda at: 50_000 if at < late[32] else 80_000,
        ),
        *container("oddly-named", late, 0.05, lambda at: MIB),
        *series("kube_pod_owner", owner | {"owner_name": "agent"}, [(at, 1) for at in late]),
        *container("db-0", late, 1, lambda at: MIB, namespace=ODD, cluster=ODD),
        *container("db-1", late, 2, lambda at: MIB, namespace=ODD, cluster=ODD),
    ]  # fmt: skip
    directory = tmp_path_factory.mktemp("prometheus")
    with running_prometheus(directory, lines, "--query.max-samples=12000") as url:
        yield SimpleNamespace(settings=PrometheusSettings(url=url), start=start, end=end)


@pytest.fixture
async def prometheus(server):
    async with Prometheus(server.settings) as prometheus:
        yield prometheus


@pytest.mark.parametrize(
    "query", ["vector(time())", 'vector(time()) or label_replace(vector(0), "a", "b", "", "")']
)
async def test_a_long_range_is_paged_within_the_limits_on_points_and_samples(prometheus, query):
    pages = [page async for page in prometheus.query_range(query, 1000, 1000 + 25_000 * 15, 15)]
    points = [point for page in pages for each in page if not each.labels for point in each.points]
    assert points == [(at, at) for at in range(1000, 1001 + 25_000 * 15, 15)]
    assert len(pages) >= 3


async def test_queries_give_numbers_or_say_what_is_wrong(prometheus):
    assert [each.value for each in await prometheus.query("2 * 3")] == [6]
    assert np.isnan((await prometheus.query("vector(0) / 0"))[0].value)
    assert (await prometheus.query("vector(1) / 0"))[0].value == np.inf
    with pytest.raises(PrometheusError, match=r"answered 400.*parse error"):
        await prometheus.query("sum(")
    with pytest.raises(PrometheusError, match="gives a matrix"):
        await prometheus.query("up[1m]")


@pytest.mark.parametrize("page_points", [200_000, 150])
async def test_pods_that_are_gone_count_for_their_workload(
    server, prometheus, monkeypatch, page_points
):
    monkeypatch.setattr(importing, "PAGE_POINTS", page_points)
    monkeypatch.setattr(importing, "PAGE_SERIES", 2)
    store = await read_histories(prometheus, server.start, server.end)
    assert sorted(store.keys()) == [
        (ODD, "StatefulSet", "db", "app"),
        (SHOP, "DaemonSet", "agent", "app"),
        WEB,
    ]
    web = store.history(WEB)
    assert web.samples == 2 * 288
    assert web.cpu().percentile(25) == pytest.approx(100, 0.04)
    assert web.cpu().peak == pytest.approx(300)
    assert (web.memory_peaks(server.end, 1)[0], web.memory().peak) == (200 * MIB, 900 * MIB)
    assert web.throttling(500) == pytest.approx((25, 25), 0.1)
    assert web.throttling(800) == pytest.approx((25, 25))
    assert len(set(web.throttled.keys % 2**24)) == 2


async def test_labels_and_namespaces_stay_text(server, prometheus):
    async def read(namespace="", **settings):
        settings = UsageSettings(**settings)
        return await read_histories(
            prometheus, server.start, server.end, settings=settings, namespace=namespace
        )

    key = ContainerKey(ODD, "StatefulSet", "db", "app")
    assert (await read(labels={"cluster": ODD})).keys() == [key]
    assert (await read(".*")).keys() == []
    everyone, busiest = await read(ODD), await read(ODD, replicas="busiest")
    assert (everyone.history(key).samples, busiest.history(key).samples) == (24, 12)
    assert busiest.history(key).cpu().percentile(50) == pytest.approx(2000, 0.04)
    with pytest.raises(ValueError, match="not the name of a Prometheus label"):
        UsageSettings(labels={'a="b",c': "d"})


@pytest.mark.usefixtures("checkpointing")
async def test_the_operator_imports_each_sample_once(server, cluster, client, namespace):
    cluster.kubectl("create", "namespace", SHOP)
    cluster.kubectl("create", "deployment", "web", "--image=x", "-n", SHOP)
    # As if the kubelets had been the source for a while.
    seen = History.from_samples([server.end - HOUR + 1, server.end], 7, MIB)
    earlier = Checkpoints(client, namespace, UsageStore())
    await earlier.save("", {WEB: pack(seen)}, None)
    expected = 2 * 288 - 12 + 2
    sections = {
        "usage": UsageSettings(checkpoint_interval=Duration(seconds=1)),
        "prometheus": server.settings,
    }
    async with running(client, namespace, **sections) as store:
        assert store.history(ContainerKey(SHOP, "DaemonSet", "agent", "app")) is None
        assert store.history(WEB).samples == expected

        async def is_saved():
            await earlier.load()
            return earlier.imported_until

        await eventually(is_saved)
    assert (await read_checkpoints(client, namespace))[0].history(WEB).samples == expected
    # A crash between the writes of two shards leaves one with an older mark.
    await earlier.load()
    await earlier.save("", {WEB: pack(earlier.store.history(WEB))}, None)
    async with running(client, namespace, **sections) as store:
        assert store.history(WEB).samples == expected
    await client.delete(Deployment, Key("web", SHOP))


async def test_the_token_is_read_each_time_and_sent_only_to_a_trusted_server(tmp_path):
    pki, token, seen = Pki(tmp_path), tmp_path / "token", []

    async def answer(request):
        seen.append((request.path, request.headers["Authorization"]))
        return web.Response(status=401 if len(seen) == 1 else 200, text="<html>")

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(*pki.issue("prometheus"))
    async with serving(web.ServerRunner(web.Server(answer)), "127.0.0.1", tls) as port:
        url = f"https://127.0.0.1:{port}/prefix/"
        for content, ca, problem in [
            ("one", "", "certificate is not trusted"),
            ("a\nb", pki.ca_file, "one token, on one line"),
            ("\ufeffone\r\n", pki.ca_file, "answered 401.*check the token"),
            ("two", pki.ca_file, "did not answer as Prometheus does"),
        ]:
            settings = PrometheusSettings(url=url, token_file=str(token), ca_file=str(ca))
            async with Prometheus(settings) as prometheus:
                token.write_text(content, encoding="utf-8")
                with pytest.raises(PrometheusError, match=problem):
                    await prometheus.query("1")
    assert seen == [("/prefix/api/v1/query", f"Bearer {each}") for each in ("one", "two")]


@pytest.mark.parametrize("url", ["", "prometheus:9090", "ftp://user:secret@host", "http://[x"])
def test_a_bad_url_is_refused_without_quoting_it(url):
    with pytest.raises(InputError, match=r"^Prometheus' URL is not valid") as caught:
        Prometheus(PrometheusSettings(url=url))
    assert "secret" not in str(caught.value)
