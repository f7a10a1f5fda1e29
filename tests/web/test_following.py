"""What is watched and sent, on a real API server and without a browser."""

import json
import socket
from contextlib import aclosing, asynccontextmanager, closing
from functools import partial

import aiohttp
import pytest

from nodesmith.errors import InputError
from nodesmith.kube.core import Node
from nodesmith.kube.meta import Key
from nodesmith.kube.tasks import task_group
from nodesmith.web import cluster as live
from nodesmith.web import server
from nodesmith.web.feed import Feed
from nodesmith.web.pages.fleet import pool_by_labels
from nodesmith.web.questions import questions_in
from nodesmith.web.shared import Shared
from nodesmith.web.stream import lines
from tests.support.fixtures import bare_cluster
from tests.support.proxy import faulty_proxy, refusal
from tests.support.small_fleet import worker
from tests.support.waiting import eventually, until_equal


@asynccontextmanager
async def asking(source, topic):
    async def answer():
        while not (topics := json.loads(await anext(stream))["topics"]):
            pass
        return next(iter(topics.values()))

    async with task_group() as tasks:
        with closing(Shared(tasks, partial(Feed, source), 0)) as feeds:
            async with aclosing(lines(source, feeds, questions_in([topic]))) as stream:
                yield answer


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, binaries):
    """Nodes have no namespace, so the shared cluster may hold those of other tests."""
    with bare_cluster(tmp_path_factory, binaries) as plane:
        yield plane


async def test_only_changes_are_sent_and_only_what_a_page_needs_is_watched(client, monkeypatch):
    monkeypatch.setattr(live, "LINGER", 0)
    for name in "abc":
        await client.create(Node, worker(name))
    async with faulty_proxy(client) as proxy, live.open_cluster(proxy.client) as source:
        async with asking(source, "fleet") as answer:
            # The first list may lag.
            keys = set()
            while keys != {"status", "node/a", "node/b", "node/c"}:
                keys |= set((await answer())["set"])
            await client.patch(Node, Key("b"), {"spec": {"unschedulable": True}})
            assert set((await answer())["set"]) == {"status", "node/b"}
            await client.delete(Node, Key("c"))
            assert (await answer())["unset"] == ["node/c"]
        async with asking(source, "node?node=a") as answer:
            assert (await answer())["set"]["explanation"]["ready"]
        pods = [seen for seen in proxy.requests if seen.path == "/api/v1/pods"]
        assert {seen.query.get("fieldSelector") for seen in pods} <= {"spec.nodeName=a"}
        async with asking(source, "freeing?node=a") as answer:
            assert (await answer())["set"]["section"]["state"] == "On"
            await eventually(lambda: any(seen.path == "/api/v1/pods" for seen in proxy.watches))
        await until_equal(lambda: proxy.open_watches, 0)


async def test_the_fleet_is_watched_with_no_tab_and_a_closed_tab_leaves_nothing(
    client, monkeypatch
):
    monkeypatch.setattr(live, "LINGER", 0)
    monkeypatch.setattr(server, "_LINGER", 0)
    async with (
        faulty_proxy(client) as proxy,
        live.open_cluster(proxy.client) as source,
        server.serving(source) as address,
    ):
        base, _, token = address.partition("/#token=")

        def watches_of(kind):
            return sum(seen.path == f"/api/v1/{kind}" for seen in proxy.watches)

        await eventually(lambda: watches_of("nodes"))
        kept = set(source._watches.jobs)
        async with (
            aiohttp.ClientSession(headers={"Authorization": f"Bearer {token}"}) as session,
            session.get(f"{base}/api/stream?topic=fleet&topic=events%3Fnode%3Da"),
        ):
            await eventually(lambda: watches_of("events"))
        await until_equal(lambda: (set(source._watches.jobs), source._probes.jobs), (kept, {}))
        assert watches_of("nodes") == 1


async def test_a_refused_watch_is_a_warning_until_it_is_back(client):
    async with (
        faulty_proxy(client) as proxy,
        live.open_cluster(proxy.client) as source,
        asking(source, "fleet") as answer,
    ):
        await answer()
        await eventually(lambda: any(seen.path == "/api/v1/nodes" for seen in proxy.watches))
        proxy.intercept = lambda seen: refusal(500) if seen.path == "/api/v1/nodes" else None

        def is_warned():
            proxy.cut()
            return "nodes are out of date" in str(source.link().warnings)

        await eventually(is_warned)
        proxy.intercept = lambda seen: None
        await until_equal(
            lambda: ("out of date" in str(source.link()), source.link().outage), (False, "")
        )


async def test_a_taken_port_is_an_error_only_if_it_was_asked_for(client, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(server, "DEFAULT_PORT", port)
        async with live.open_cluster(client) as source:
            async with server.serving(source) as address:
                assert address.startswith("http://127.0.0.1:")
                assert f":{port}/" not in address
            with pytest.raises(InputError, match=f"{port}: Address already in use: try --port 0"):
                async with server.serving(source, port):
                    pass


@pytest.mark.parametrize(
    ("labels", "pool"),
    [
        ({}, ""),
        ({"node-role.kubernetes.io/worker": "", "node-role.kubernetes.io/db": ""}, "db, worker"),
        ({"node-role.kubernetes.io/worker": "", "eks.amazonaws.com/nodegroup": "spot"}, "spot"),
    ],
)
def test_a_node_without_a_machine_has_its_pool_from_its_labels(labels, pool):
    assert pool_by_labels(labels) == pool
