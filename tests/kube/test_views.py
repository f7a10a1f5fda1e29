from hypothesis import given
from hypothesis import strategies as st

from nodesmith.kube.core import PODS_BY_NODE, Node, Pod
from nodesmith.kube.manifests import parse_manifests
from nodesmith.kube.meta import Key
from nodesmith.kube.snapshot import Overlay, Snapshot
from nodesmith.kube.store import Store
from tests.support.builders import node, pod

PLACEMENTS = st.dictionaries(st.sampled_from("abcd"), st.sampled_from("xy"))


def names(objects):
    return sorted(found.name for found in objects)


def pods(placements):
    return Snapshot(pod(name, node_name) for name, node_name in placements.items())


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from(["x", "y", None]))))
def test_an_index_always_agrees_with_a_scan(steps):
    store = Store()
    for name, node_name in steps:
        store.put(pod(name, node_name)) if node_name else store.pop(Key(name, "default"))
        scanned = [found for found in store.list() if found.spec.node_name == "x"]
        assert names(store.lookup(PODS_BY_NODE, "x")) == names(scanned)


@given(PLACEMENTS, PLACEMENTS)
def test_an_overlay_shows_what_applying_it_would(before, changes):
    overlay, applied = Overlay(pods(before), pods(changes)), pods(before | changes)
    assert names(overlay.list(Pod)) == names(applied.list(Pod))
    assert names(overlay.lookup(PODS_BY_NODE, "x")) == names(applied.lookup(PODS_BY_NODE, "x"))
    assert overlay.get(Pod, "a", "default") == applied.get(Pod, "a", "default")
    assert overlay.serves(Pod) == applied.serves(Pod)


def test_a_snapshot_reads_manifests_and_keeps_namespaces_apart():
    text = b"{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: one}, spec: {nodeName: x}}"
    view = Snapshot(
        [*parse_manifests(b"---\n" + text, "f"), pod("b", "x", namespace="two"), node("x")]
    )
    assert names(view.lookup(PODS_BY_NODE, "x")) == ["a", "b"]
    assert names(view.list(Pod, "one")) == ["a"]
    assert view.get(Pod, "a", "two") is None
    assert names(view.list(Node)) == ["x"]
