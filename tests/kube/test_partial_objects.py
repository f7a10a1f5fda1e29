"""Lists and watches of metadata alone."""

from typing import ClassVar

from nodesmith.kube.cache import open_cache
from nodesmith.kube.core import ConfigMap
from nodesmith.kube.meta import Key, Labels, PartialObject
from nodesmith.kube.scope import Scope
from tests.support.builders import config_map_body
from tests.support.waiting import until_equal


class Peeking(PartialObject):
    """Would show the data if the server sent any."""

    resource: ClassVar = ConfigMap.resource
    data: Labels = {}


async def test_neither_a_list_nor_a_watch_carries_the_content(client, namespace):
    await client.create(ConfigMap, config_map_body("listed", namespace, big="x"))
    async with open_cache(client) as cache, cache.watch(Peeking, Scope(namespace)) as informer:
        await informer.synced()

        def cached():
            return {
                each.name: (each.metadata.labels, each.data)
                for each in cache.list(Peeking, namespace)
            }

        assert cached() == {"listed": ({}, {})}
        await client.create(ConfigMap, config_map_body("watched", namespace, big="x"))
        labels = {"metadata": {"labels": {"a": "b"}}}
        await client.patch(ConfigMap, Key("watched", namespace), labels)
        await client.delete(ConfigMap, Key("listed", namespace))
        await until_equal(cached, {"watched": ({"a": "b"}, {})})
