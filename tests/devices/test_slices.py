import itertools

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodesmith.devices.api.policy import DRIVER, Attribute
from nodesmith.devices.device import Device
from nodesmith.devices.slices import ResourceSlice, writes_for
from nodesmith.kube.core import Node
from tests.support.builders import build
from tests.support.devices import function

NODE = build(Node, {"metadata": {"name": "n1", "uid": "u1"}})
FOUND = function("0a")


def devices(count, marked=()):
    return {
        f"d{number:04}": Device(
            address="", found=FOUND, attributes={"mark": Attribute(boolean=number in marked)}
        )
        for number in reversed(range(count))
    }


class Server:
    def __init__(self, wanted=None):
        self.bodies, self._serial = {}, itertools.count()
        if wanted is not None:
            self.sync(wanted)

    @property
    def slices(self):
        encoded = msgspec.json.encode([self.bodies[name] for name in sorted(self.bodies)])
        return msgspec.json.decode(encoded, type=list[ResourceSlice])

    def sync(self, wanted, node=NODE, limit=None):
        """Carry out the writes, or the first few, and return their verbs."""
        writes = writes_for(node, wanted, self.slices)
        steps = [
            *(("create", None, body) for body in writes.create),
            *(("update", body["metadata"]["name"], body) for body in writes.update),
            *(("delete", current.name, None) for current in writes.delete),
        ][:limit]
        for verb, known, body in steps:
            name = known or f"{body['metadata']['generateName']}{next(self._serial)}"
            old = self.bodies.pop(name, {"metadata": {"name": name}, "spec": {}})
            if verb != "delete":
                self.bodies[name] = {
                    part: old[part] | msgspec.to_builtins(body[part]) for part in old
                }
        return [verb for verb, *_ in steps]

    def outline(self):
        pools = [(each.spec.pool, len(each.entries)) for each in self.slices]
        return [(pool.generation, pool.resource_slice_count, size) for pool, size in pools]

    def first(self):
        return self.bodies[min(self.bodies)]


@pytest.mark.parametrize(("count", "sizes"), [(0, [0]), (128, [128]), (257, [128, 128, 1])])
def test_devices_are_sorted_into_slices_that_are_then_left_alone(count, sizes):
    server = Server(devices(count))
    assert server.outline() == [(1, len(sizes), size) for size in sizes]
    assert [e.name for each in server.slices for e in each.entries] == sorted(devices(count))
    assert server.first()["metadata"]["generateName"] == f"00000-{DRIVER}-n1-"
    assert server.sync(devices(count)) == []


@pytest.mark.parametrize(
    ("wanted", "verbs", "outline"),
    [
        (devices(130, {0}), ["update"], [(1, 2, 128), (1, 2, 2)]),
        (devices(131), ["update"], [(1, 2, 128), (1, 2, 3)]),
        (devices(130, {0, 129}), ["update", "update"], [(2, 2, 128), (2, 2, 2)]),
        (devices(128), ["update", "delete"], [(2, 1, 128)]),
        (devices(257), ["create", "update", "update"], [(2, 3, 128), (2, 3, 128), (2, 3, 1)]),
    ],
)
def test_only_a_single_update_keeps_the_generation(wanted, verbs, outline):
    server = Server(devices(130))
    assert (server.sync(wanted), server.outline()) == (verbs, outline)


def test_an_interrupted_generation_is_finished():
    server = Server(devices(130))
    server.sync(devices(130, {0, 129}), limit=1)
    assert server.sync(devices(130, {0, 129})) == ["update"]
    assert server.outline() == [(2, 2, 128), (2, 2, 2)]


def test_the_slices_of_a_predecessor_or_an_earlier_node_are_replaced():
    server = Server(devices(1))
    assert server.sync(devices(1), build(Node, {"metadata": {"name": "n1", "uid": "u2"}})) == [
        "update"
    ]
    for name, pool in {"old": "n1", "00000-odd": "other"}.items():
        spec = {"driver": DRIVER, "pool": {"name": pool, "generation": 7, "resourceSliceCount": 1}}
        server.bodies[name] = {"metadata": {"name": name}, "spec": spec}
    assert server.sync(devices(1)) == ["update", "delete", "delete"]
    assert server.outline() == [(8, 1, 1)]


WANTED = st.builds(devices, st.sampled_from([0, 1, 129, 257]), st.sets(st.sampled_from([0, 128])))


@settings(max_examples=100)
@given(st.lists(st.tuples(WANTED, st.integers(0, 3)), max_size=4), WANTED)
def test_after_any_interruptions_one_pass_is_enough_and_no_whole_pool_was_a_mix(history, last):
    server, asked = Server(), []
    for wanted, limit in [*history, (last, None)]:
        asked.append({name: device.attributes for name, device in wanted.items()})
        server.sync(wanted, limit=limit)
        highest = max((generation for generation, *_ in server.outline()), default=0)
        newest = [each for each in server.slices if each.spec.pool.generation == highest]
        seen = {entry.name: entry.attributes for each in newest for entry in each.entries}
        if newest and len(newest) == newest[0].spec.pool.resource_slice_count:
            assert seen in asked
    assert (seen, len(newest)) == (asked[-1], len(server.slices))
    assert server.sync(last) == []
