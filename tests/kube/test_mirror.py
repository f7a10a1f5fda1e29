from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from nodesmith.kube.core import Node
from nodesmith.kube.decoding import Unreadable
from nodesmith.kube.interning import Interner
from nodesmith.kube.meta import Key
from nodesmith.kube.mirror import Mirror
from nodesmith.kube.watch import Changed, Listed, ListEnded, ListStarted
from tests.support.builders import build, config_map, node_body, pod


def relist(mirror, version, *items):
    mirror.apply(ListStarted())
    mirror.apply(Listed(items))
    return mirror.apply(ListEnded(str(version)))


def synced(version, *items):
    mirror = Mirror(Interner())
    relist(mirror, version, *items)
    return mirror


def versions(mirror):
    return {found.name: int(found.resource_version) for found in mirror.store.list()}


def test_half_a_list_is_never_visible():
    mirror = synced(1, config_map("a", 1))
    mirror.apply(ListStarted())
    mirror.apply(Listed([config_map("b", 2)]))
    assert versions(mirror) == {"a": 1}


def test_our_write_shows_at_once_and_older_events_do_not_undo_it():
    mirror = synced(1, config_map("a", 1))
    assert len(mirror.assume(config_map("a", 5))) == 1
    assert mirror.apply(Changed(config_map("a", 3), deleted=False)) == []
    assert mirror.apply(Changed(config_map("a", 5), deleted=False)) == []
    assert len(mirror.apply(Changed(config_map("a", 6), deleted=False))) == 1


def test_a_nodes_heartbeat_is_stored_but_wakes_nobody():
    def node_at(version, ready):
        body = node_body()
        body["metadata"]["resourceVersion"] = str(version)
        beat = {
            "type": "Ready",
            "status": ready,
            "lastHeartbeatTime": f"2026-01-0{version}T00:00:00Z",
        }
        return build(Node, {**body, "status": {"conditions": [beat]}})

    mirror = synced(1, node_at(1, "True"))
    assert mirror.apply(Changed(node_at(2, "True"), deleted=False)) == []
    assert relist(mirror, 3, node_at(3, "True")) == []
    assert versions(mirror) == {"node": 3}
    [change] = mirror.apply(Changed(node_at(4, "False"), deleted=False))
    assert (change.old.is_down, change.new.is_down) == (False, True)
    mirror.apply(Changed(Unreadable(Key("node"), "5", "bad"), deleted=False))
    assert len(mirror.apply(Changed(node_at(6, "False"), deleted=False))) == 1


def test_a_late_answer_does_not_revive_a_deleted_object():
    mirror = synced(1)
    mirror.apply(Changed(config_map("a", 2), deleted=False))
    mirror.apply(Changed(config_map("a", 3), deleted=True))
    assert mirror.assume(config_map("a", 2)) == []
    assert versions(mirror) == {}


def test_a_write_during_a_list_survives_it():
    mirror = synced(1)
    mirror.apply(ListStarted())
    mirror.assume(config_map("a", 9))
    mirror.apply(ListEnded("8"))
    assert versions(mirror) == {"a": 9}


def test_a_list_from_a_restored_cluster_outranks_our_earlier_writes():
    mirror = synced(100, config_map("a", 100))
    mirror.assume(config_map("a", 101))
    mirror.assume(config_map("b", 102))
    relist(mirror, 50, config_map("a", 40))
    assert versions(mirror) == {"a": 40}


def test_pods_of_one_workload_share_their_labels():
    mirror = synced(1, *(pod(name, "node", {"app": "web"}) for name in "ab"))
    first, second = mirror.store.list()
    assert first.metadata.labels is second.metadata.labels


@given(
    history=st.lists(st.tuples(st.sampled_from("abc"), st.booleans()), max_size=12),
    data=st.data(),
)
def test_however_answers_and_events_interleave_the_mirror_ends_true(history, data):
    truth, events = {}, []
    for version, (name, deletes) in enumerate(history, start=2):
        deleted = deletes and name in truth
        events.append(Changed(config_map(name, version), deleted))
        truth.pop(name) if deleted else truth.update({name: version})
    answers = data.draw(st.permutations([event.item for event in events if not event.deleted]))
    mirror, newest = synced(1), {}
    while events or answers:
        if events and (not answers or data.draw(st.booleans())):
            mirror.apply(events.pop(0))
        else:
            mirror.assume(answers.pop())
        for name, version in versions(mirror).items():
            assert version >= newest.get(Key(name), 0)
            newest[Key(name)] = version
    assert versions(mirror) == truth


def test_our_deletion_shows_at_once_and_an_older_event_does_not_undo_it():
    def version(number, uid="first"):
        found = config_map("a", number)
        return replace(found, metadata=replace(found.metadata, uid=uid))

    mirror = synced(1, version(1))
    [change] = mirror.assume_deleted(version(1))
    assert change.new.metadata.deletion_timestamp
    [change] = mirror.apply(Changed(version(2), deleted=False))
    assert change.new.metadata.deletion_timestamp
    [change] = mirror.apply(Changed(version(3, "namesake"), deleted=False))
    assert change.new.metadata.deletion_timestamp is None
    assert mirror.assume_deleted(version(1)) == []
