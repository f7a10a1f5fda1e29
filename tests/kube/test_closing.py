from pathlib import Path

from nodesmith.kube.cache import open_cache
from nodesmith.kube.client import Client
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
