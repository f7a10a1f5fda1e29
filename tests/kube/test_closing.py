from pathlib import Path

import aiohttp

from nodesmith.kube.cache import open_cache
from nodesmith.kube.client import Client
from nodesmith.kube.connector import TidyConnector
from nodesmith.kube.core import ConfigMap, Secret
from nodesmith.kube.scope import Scope


def open_sockets():
    return {link.name for link in Path("/proc/self/fd").iterdir() if link.is_socket()}


async def test_cancelled_watches_leave_no_socket_once_the_client_is_closed(client, namespace):
    before = open_sockets()
    async with Client(client.credentials) as own, open_cache(own) as cache:
        handlers = dict.fromkeys((ConfigMap, Secret), lambda change: None)
        async with cache.watch_all(Scope(namespace), handlers):
            await own.list(ConfigMap, Scope(namespace))
            assert open_sockets() - before
    assert open_sockets() <= before


async def test_an_abandoned_answer_leaves_no_socket_once_any_session_is_closed(client):
    before, access = open_sockets(), await client.credentials.current()
    url = f"{access.server}/api/v1/configmaps?watch=1"
    async with (
        aiohttp.ClientSession(connector=TidyConnector(), headers=access.headers) as session,
        session.get(url, ssl=access.tls),
    ):
        assert open_sockets() - before
    assert open_sockets() <= before
