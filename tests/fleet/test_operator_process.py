"""The `operator` command as a process: kills, restarts, elections, probes and settings."""

import asyncio
import signal
import ssl

import aiohttp
import pytest

from nodesmith.fleet.areas import select_areas
from nodesmith.kube.client import Client
from nodesmith.kube.connector import TidyConnector
from nodesmith.kube.core import Lease, Namespace, Node, Pod
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.meta import Key
from nodesmith.tuning.api import Profile, Tuned
from nodesmith.tuning.area import LEASE_NAME
from tests.support.builders import profile_text, rule
from tests.support.definitions import install_missing
from tests.support.tuning import Rig, samples
from tests.support.waiting import eventually, until_equal

STOCK = "openshift-node"
SHORT_LEASE = "leaderElection: {duration: 4s, renewDeadline: 3s, retryPeriod: 200ms}\n"


async def install_tuning(client):
    await install_missing(client, select_areas(["tuning"])[0].definitions())


@pytest.fixture
async def rig(cluster, client, namespace):
    rig = Rig(cluster, client, namespace)
    await install_tuning(client)
    await rig.clear()
    yield rig
    await rig.clear()


@pytest.fixture
async def own_rig(own_cluster):
    async with Client(await load_credentials(own_cluster.kubeconfig)) as client:
        yield Rig(own_cluster, client, "tuning")


@pytest.fixture
def settings(tmp_path):
    path = tmp_path / "settings.yaml"
    path.write_text(SHORT_LEASE)
    return path


async def fetch(port, path, tls=None):
    url = f"{'https' if tls else 'http'}://127.0.0.1:{port}{path}"
    try:
        async with (
            aiohttp.ClientSession(connector=TidyConnector()) as session,
            session.get(url, ssl=tls or True) as answer,
        ):
            return answer.status, await answer.text()
    except aiohttp.ClientConnectionError as error:
        raise AssertionError(error) from error


def logged(process, text):
    return eventually(lambda: text in process.log.read_text())


async def test_killed_and_restarted_it_writes_nothing(rig, settings, port):
    async def has_been_through_everything():
        # With a resync each second, four rounds outlast the delay of every summary.
        _, text = await fetch(port, "/metrics")
        rounds = [value for _, value in samples(text, "nto_profile_calculated_total")]
        return len(rounds) == 4 and min(rounds) > 5

    settings.write_text(SHORT_LEASE + "tuning: {resyncPeriod: 1s}")
    for name in ("plain", "by-pod", "tied", "by-label"):
        await rig.add_node(name, {name: ""})
    await rig.add_pod("db", "by-pod", {"db": ""})
    await rig.apply("db", rule("db", 5, match=[{"label": "db", "type": "pod"}]))
    await rig.apply(
        "a", rule("a", label="tied"), rule("b", label="by-label"), profiles={"a": "[a]"}
    )
    await rig.apply("b", rule("b", label="tied"), profiles={"broken": "no section"})
    await rig.apply("stray", namespace="default")
    first, second = f"{rig.namespace}-first", f"{rig.namespace}-second"
    for user in (first, second):
        with rig.operator_process(user, f"--config={settings}", f"--metrics-port={port}"):
            await rig.until_profiles({"plain": STOCK, "by-pod": "db", "tied": "a", "by-label": "b"})
            await rig.until_condition("b", "PriorityTie", "True")
            await eventually(has_been_through_everything)
    assert [w.verb for w in rig.writes(first) if w.resource == "profiles"] == ["create"] * 4
    assert rig.writes(second) == []


async def test_of_two_operators_one_works_and_the_other_takes_over(rig, settings):
    users = [f"{rig.namespace}-{name}" for name in ("first", "second")]
    await rig.add_node("a")
    with rig.operator_process(users[0], f"--config={settings}") as first:
        await rig.until_profiles({"a": STOCK})
        with rig.operator_process(users[1], f"--config={settings}") as second:
            await logged(second, "standing by")
            await rig.add_node("b")
            await rig.until_profiles({"a": STOCK, "b": STOCK})
            assert [w for w in rig.plane.writes() if w.user == users[1]] == []

            first.send_signal(signal.SIGSTOP)
            await rig.apply("t", rule("new"))
            await rig.until_profiles({"a": "new", "b": "new"})
            written = rig.writes(users[0])
            first.send_signal(signal.SIGCONT)
            await logged(first, "standing by")
            assert rig.writes(users[0]) == written

        await rig.delete(Tuned, "t")
        await rig.until_profiles({"a": STOCK, "b": STOCK})


async def test_on_sigterm_it_releases_the_lease_and_exits_cleanly(rig):
    await rig.add_node("a")
    with rig.operator_process(rig.namespace) as operator:
        await rig.until_profiles({"a": STOCK})
        assert (await rig.get(Lease, LEASE_NAME)).spec.lease_duration_seconds == 15
        assert await operator.stop(grace=60) == 0
    assert (await rig.get(Lease, LEASE_NAME)).spec.holder_identity == ""
    assert all(line.startswith("{") for line in operator.log.read_text().splitlines())
    assert '"error"' not in operator.log.read_text()


async def test_an_api_server_restart_loses_no_change(own_rig, settings):
    rig, plane = own_rig, own_rig.plane
    await install_tuning(rig.client)
    await rig.client.create(Namespace, {"metadata": {"name": rig.namespace}})
    for name in ("relabelled", "deleted", "by-pod", "edited"):
        await rig.add_node(name, {name: ""})
    await rig.add_pod("db", "by-pod", {"db": ""})
    rules = [
        rule("x", label="x"),
        rule("e", label="edited"),
        rule("db", match=[{"label": "db", "type": "pod"}]),
    ]
    await rig.apply("t", *rules)
    # Without an election the same watches run throughout, and must find out what they missed.
    with rig.operator_process("operator", "--no-leader-elect") as operator:
        await rig.until_profiles(
            {"relabelled": STOCK, "deleted": STOCK, "by-pod": "db", "edited": "e"}
        )
        plane.stop_api_server()
        await logged(operator, "watch failed")
        operator.send_signal(signal.SIGSTOP)
        await asyncio.to_thread(plane.start_api_server)
        await eventually(lambda: rig.client.list(Tuned))
        await rig.label("relabelled", {"x": ""})
        await rig.client.delete(Node, Key("deleted"))
        await rig.delete(Pod, "db")
        await rig.apply("t", *rules, profiles={"e": profile_text()})
        await rig.add_node("new")
        # A second restart forgets those events, so that no watch can replay them.
        plane.stop_api_server()
        operator.send_signal(signal.SIGCONT)
        await asyncio.to_thread(plane.start_api_server)
        expected = {"relabelled": "x", "by-pod": STOCK, "edited": "e", "new": STOCK}
        await rig.until_profiles(expected)
        await eventually(lambda: has_own_profile(rig, "edited"))

    with rig.operator_process("elected", f"--config={settings}") as operator:
        await logged(operator, "area started")
        plane.stop_api_server()
        await logged(operator, "lease lost")
        await asyncio.to_thread(plane.start_api_server)
        await rig.label("new", {"x": ""})
        await rig.until_profiles(expected | {"new": "x"})


async def has_own_profile(rig, name):
    return "e" in [profile.name for profile in (await rig.get(Profile, name)).spec.profile]


async def test_it_says_what_it_is_waiting_for_and_then_starts(own_rig, port):
    async def readiness():
        return await fetch(port, "/readyz")

    with own_rig.operator_process("operator", f"--health-port={port}"):
        advice = "the cluster has no tuneds.tuned.openshift.io: run `nodesmith install --crds-only`"
        await until_equal(readiness, (503, f"tuning: {advice}"))
        assert await fetch(port, "/healthz") == (200, "ok")
        await install_tuning(own_rig.client)
        await eventually(lambda: own_rig.get(Tuned, "default"))
        await until_equal(readiness, (200, "ok"))
    namespace = await own_rig.client.get(Namespace, own_rig.namespace)
    assert namespace.metadata.labels["pod-security.kubernetes.io/enforce"] == "privileged"


async def test_settings_are_reloaded_and_a_bad_edit_changes_nothing(rig, settings):
    settings.write_text("tuning: {stock: false}")
    await rig.add_node("a")
    with rig.operator_process(rig.namespace, f"--config={settings}") as operator:
        await rig.until_condition("default", "Valid", "True")
        settings.write_text("tuning: {stok: false}")
        await logged(operator, "settings refused")
        assert await rig.profiles() == {}
        settings.write_text("tuning: {stock: true}")
        await rig.until_profiles({"a": STOCK})


async def test_metrics_over_mutual_tls_trust_the_clusters_client_ca(rig, settings, port):
    pki = rig.plane.pki
    served = f"certFile: {pki.api_server.certificate}, keyFile: {pki.api_server.key}"
    settings.write_text(f"metrics: {{port: {port}, tls: {{{served}}}}}")
    anonymous, known = (ssl.create_default_context(cafile=pki.ca_file) for _ in range(2))
    scraper = pki.issue("prometheus", ())
    known.load_cert_chain(scraper.certificate, scraper.key)

    async def scrape():
        status, text = await fetch(port, "/metrics", known)
        assert status == 200
        return text

    await rig.add_node("a")
    with rig.operator_process(rig.namespace, f"--config={settings}", f"--metrics-port={port}"):
        await rig.until_profiles({"a": STOCK})
        text = await eventually(scrape)
        assert (await fetch(port, "/metrics", anonymous))[0] == 401
    calculated = samples(text, "nto_profile_calculated_total")
    assert [labels for labels, _ in calculated] == [{"node": "a", "profile": STOCK}]
    assert samples(text, "nodesmith_leader") == [({"area": "tuning"}, 1)]
    for name in (
        "nto_build_info",
        "nto_degraded_info",
        "nodesmith_queue_depth",
        "nodesmith_reconcile_duration_seconds_count",
        "nodesmith_api_requests_total",
    ):
        assert samples(text, name), name
