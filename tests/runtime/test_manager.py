"""Areas beside the operators that they replace, and what that means for readiness."""

import contextlib
from dataclasses import replace
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from nodesmith.kube.cache import open_cache
from nodesmith.kube.core import Deployment
from nodesmith.kube.errors import TransportError, api_error
from nodesmith.kube.meta import Key
from nodesmith.kube.tasks import background, forever
from nodesmith.runtime import manager as manager_module
from nodesmith.runtime.lease import LeaseTiming
from nodesmith.runtime.manager import Area, Manager
from nodesmith.runtime.rival import APP_LABEL, APP_NAME, rivalry
from nodesmith.tuning.openshift import ClusterOperator
from tests.support.builders import build
from tests.support.deployments import deployment_body
from tests.support.waiting import until_equal


@pytest.mark.parametrize(
    ("replicas", "status", "labels", "is_rival"),
    [
        (1, {}, {}, True),
        (0, {}, {}, False),
        (0, {"replicas": 1}, {}, True),
        (0, {"terminatingReplicas": 1}, {}, True),
        (1, {"replicas": 1}, {APP_LABEL: APP_NAME}, False),
    ],
)
def test_a_rival_counts_while_it_has_or_wants_pods(replicas, status, labels, is_rival):
    body = {"metadata": {"labels": labels}, "spec": {"replicas": replicas}, "status": status}
    assert bool(rivalry([build(Deployment, body)])) is is_rival


@pytest.fixture
def running():
    return set()


@pytest.fixture
def area(namespace, running):
    def make(name, **fields):
        async def run(context):
            running.add(name)
            try:
                await forever()
            finally:
                running.remove(name)

        return Area(name, Key(name, namespace), run, **fields)

    return make


@contextlib.asynccontextmanager
async def managing(client, *areas):
    async with open_cache(client) as cache:
        manager = Manager(client, cache)
        async with background(*(manager.run(area, LeaseTiming()) for area in areas)):
            yield manager


@pytest.mark.parametrize("anywhere", [False, True])
async def test_an_area_gives_way_to_its_rival(cluster, client, namespace, area, running, anywhere):
    rival = await client.create(Deployment, deployment_body(namespace, namespace))
    passive = [f"a: passive while Deployment {rival.key} runs: scale it to 0 or delete it"]
    watched = Key(rival.name) if anywhere else rival.key
    async with managing(client, area("a", rival=watched)) as manager:

        def state():
            return running, manager.unready()

        await until_equal(state, (set(), passive))
        assert [w for w in cluster.writes() if (w.namespace, w.name) == (namespace, "a")] == []
        await client.patch(Deployment, rival.key, {"spec": {"replicas": 0}})
        await until_equal(state, ({"a"}, []))
        await client.patch(Deployment, rival.key, {"spec": {"replicas": 1}})
        await until_equal(state, (set(), passive))
        await client.delete(Deployment, rival.key)
        await until_equal(state, ({"a"}, []))


async def test_idle_areas_fail_readiness_only_while_no_other_works(
    client, namespace, area, running
):
    rival = await client.create(Deployment, deployment_body("rival", namespace))
    areas = [
        area("passive", rival=rival.key),
        area("no-crds", requires=(ClusterOperator,)),
        area("working", rival=Key("later", namespace)),
    ]
    async with managing(client, *areas) as manager:
        await until_equal(lambda: (running, manager.unready()), ({"working"}, []))
        await client.create(Deployment, deployment_body("later", namespace))
        await until_equal(lambda: len(manager.unready()), 3)


@pytest.fixture
def restarts(monkeypatch):
    """The count of failures in a row at each restart, none of which waits."""
    counts = []

    def delay(failures):
        counts.append(failures)
        return 0

    backoff = SimpleNamespace(first=0, ceiling=float("inf"), delay=delay)
    monkeypatch.setattr(manager_module, "RESTART", backoff)
    return SimpleNamespace(backoff=backoff, counts=counts)


def failing_first(area, *errors):
    pending = list(errors)

    async def run(context):
        if pending:
            raise pending.pop(0)
        await area.run(context)

    return replace(area, run=run)


@pytest.mark.parametrize(
    ("error", "event", "level"),
    [
        (api_error(b"", 401), "area interrupted", "warning"),
        (api_error(b"", 429), "area interrupted", "warning"),
        (api_error(b"", 500), "area interrupted", "warning"),
        (TransportError("no answer"), "area interrupted", "warning"),
        (KeyError("a bug"), "area crashed", "error"),
    ],
)
async def test_an_area_that_fails_starts_again_and_only_a_bug_is_a_crash(
    client, area, running, restarts, error, event, level
):
    with capture_logs() as logs:
        async with managing(client, failing_first(area("a"), error)) as manager:
            await until_equal(lambda: (running, manager.unready()), ({"a"}, []))
    loud = [each for each in logs if each["log_level"] in ("warning", "error")]
    assert [(each["event"], each["log_level"]) for each in loud] == [(event, level)]


@pytest.mark.parametrize(("long_run", "counts"), [(float("inf"), [1, 2, 3]), (0, [1, 1, 1])])
async def test_a_long_run_forgives_earlier_failures(
    client, area, running, restarts, long_run, counts
):
    restarts.backoff.ceiling = long_run
    async with managing(client, failing_first(area("a"), *[api_error(b"", 500)] * 3)):
        await until_equal(lambda: running, {"a"})
    assert restarts.counts == counts
