"""Tuning's controllers, in this process, on the real API server."""

import pytest
from prometheus_client import REGISTRY

from nodesmith.kube.core import CustomResourceDefinition, DaemonSet, Node, Pod
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.meta import Key
from nodesmith.tuning.api import Profile, Tuned
from nodesmith.tuning.openshift import ClusterOperator, MachineConfigPool
from nodesmith.tuning.pools import ROLE_LABEL
from nodesmith.tuning.settings import TuningSettings
from tests.support.builders import profile_text, rule, schemaless_crd
from tests.support.proxy import faulty_proxy, refusal
from tests.support.waiting import eventually, until_equal

STOCK = "openshift-node"
BY_POD = {"match": [{"label": "db", "type": "pod"}]}


async def set_management(rig, state):
    await rig.patch(Tuned, "default", {"spec": {"managementState": state}})
    await rig.until_condition("default", "Progressing", "False", state)


async def barrier(rig):
    """Return once a change made now has been served, and so all bulk work queued before it."""
    await rig.add_node("barrier")
    await eventually(lambda: rig.get(Profile, "barrier"))
    await rig.client.delete(Node, Key("barrier"))
    await until_equal(lambda: rig.get(Profile, "barrier"), None)


async def test_a_nodes_profile_follows_its_labels_and_goes_with_it(rig):
    await rig.add_node("a")
    await rig.add_node("win", {"kubernetes.io/os": "windows"})
    await rig.apply("db", rule("db", label="db"), profiles={"db": profile_text()})
    async with rig.operating():
        await rig.until_profiles({"a": STOCK})
        await rig.label("a", {"db": ""})
        await rig.until_profiles({"a": "db"})
        metadata = (await rig.get(Profile, "a")).metadata
        assert metadata.annotations == {
            "nodesmith.dev/selected-by": "Tuned db at priority 20: node label db",
            "tuned.openshift.io/bootcmdline-deps": f"{TuningSettings().release_version},db:1",
        }
        assert [(o.name, o.controller) for o in metadata.owner_references] == [("default", True)]
        await rig.label("a", {"db": None})
        await rig.until_profiles({"a": STOCK})
        await rig.client.delete(Node, Key("a"))
        await rig.until_profiles({})


async def test_a_profile_follows_pods_which_are_watched_only_while_needed(rig):
    def cached_pods():
        return REGISTRY.get_sample_value("nodesmith_cache_objects", {"resource": "pods"}) or 0

    await rig.add_node("a")
    await rig.add_node("b")
    await rig.add_pod("first", "a", {"db": ""})
    await rig.add_pod("unscheduled", "", {"db": ""})
    async with rig.operating():
        await rig.until_profiles({"a": STOCK, "b": STOCK})
        assert cached_pods() == 0
        await rig.apply("db", rule("db", **BY_POD))
        await rig.until_profiles({"a": "db", "b": STOCK})
        assert REGISTRY.get_sample_value("nto_pod_labels_used_info") == 1
        await rig.add_pod("second", "b", {"db": ""})
        await rig.delete(Pod, "first")
        await rig.until_profiles({"a": STOCK, "b": "db"})
        await rig.patch(Pod, "second", {"status": {"phase": "Succeeded"}}, subresource="status")
        await rig.until_profiles({"a": STOCK, "b": STOCK})
        await rig.delete(Tuned, "db")
        await until_equal(cached_pods, 0)


async def test_while_pods_cannot_be_listed_only_nodes_that_need_none_are_decided(rig):
    await rig.add_node("by-pod")
    await rig.add_node("by-label", {"fast": ""})
    await rig.add_pod("db", "by-pod", {"db": ""})
    await rig.apply("t", rule("fast", 10, label="fast"), rule("db", 20, **BY_POD))
    async with faulty_proxy(rig.client) as proxy:
        proxy.intercept = lambda seen: refusal(500) if seen.path.endswith("/pods") else None
        async with rig.operating(proxy.client):
            await rig.until_profiles({"by-label": "fast"})
            proxy.answer_next()
            await rig.until_profiles({"by-label": "fast", "by-pod": "db"})
    assert (await rig.get(Profile, "by-pod")).metadata.generation == 1


async def test_a_profile_is_not_deleted_on_the_word_of_a_lagging_cache(rig):
    async with faulty_proxy(rig.client) as proxy, rig.operating(proxy.client):
        await rig.add_node("first")
        await rig.until_profiles({"first": STOCK})
        proxy.intercept = lambda seen: refusal(500) if seen.path == "/api/v1/nodes" else None
        proxy.cut()
        await rig.add_node("unseen")
        for name in ("unseen", "orphan"):
            body = {"metadata": {"name": name, "namespace": rig.namespace}}
            await rig.client.create(Profile, body | {"spec": {"config": {"tunedProfile": "kept"}}})
        await eventually(lambda: any(s.path.endswith("/nodes/unseen") for s in proxy.requests))
        await rig.until_profiles({"first": STOCK, "unseen": "kept"})


async def test_editing_one_profile_rewrites_only_the_profiles_that_use_it(rig):
    rules = [rule(name, label=name) for name in ("child", "base", "sibling")]
    texts = {"child": profile_text("base"), "base": profile_text(), "sibling": profile_text(STOCK)}
    for name in ("child", "base", "sibling", "plain"):
        await rig.add_node(name, {name: ""})
    await rig.apply("all", *rules, profiles=texts)
    async with rig.signed_in(rig.namespace) as client, rig.operating(client, workers=1):
        await rig.until_profiles({name: name for name in texts} | {"plain": STOCK})
        await rig.apply("all", *rules, profiles=texts | {"base": profile_text(vm_swappiness=1)})

        async def is_edited():
            return "swappiness" in str((await rig.get(Profile, "child")).spec)

        await eventually(is_edited)
        await barrier(rig)
    patched = [
        w.name for w in rig.writes(rig.namespace) if (w.resource, w.verb) == ("profiles", "patch")
    ]
    assert sorted(patched) == ["base", "child"]


async def test_a_clash_freezes_only_its_nodes_and_they_catch_up_afterwards(rig):
    await rig.add_node("old", {"x": ""})
    await rig.add_node("other")
    await rig.apply("a", rule("x", label="x"), profiles={"x": "[a]"})
    async with rig.operating():
        await rig.until_profiles({"old": "x", "other": STOCK})
        await rig.apply("b", rule("y", label="y"), profiles={"x": "[b]"})
        for name in "ab":
            await rig.until_condition(name, "Valid", "False", 'Duplicate TuneD profile "x"')
        assert REGISTRY.get_sample_value("nto_invalid_tuned_exist_info") == 1
        await rig.add_node("new", {"x": ""})
        await rig.label("other", {"y": ""})
        await rig.until_profiles({"old": "x", "other": "y"})
        assert (await rig.get(Profile, "old")).spec.profile[0].data == "[a]"
        await rig.delete(Tuned, "b")
        await rig.until_profiles({"old": "x", "new": "x", "other": STOCK})
        await rig.until_condition("a", "Valid", "True")
    assert len(await rig.warnings()) == 2


async def test_an_unreadable_tuned_raises_the_alarm_for_invalid_ones(rig, monkeypatch):
    def unreadable(_, kind, namespace=""):
        return ["Tuned x cannot be read"] if kind is Tuned else []

    monkeypatch.setattr("nodesmith.kube.cache.Cache.unreadable", unreadable)
    async with rig.operating():
        await rig.until_condition("default", "Valid", "False", "No node is changed while Tuned x")
        assert REGISTRY.get_sample_value("nto_invalid_tuned_exist_info") == 1


async def test_a_tie_is_reported_on_both_tuneds_for_as_long_as_it_lasts(rig):
    await rig.add_node("both", {"a": "", "b": ""})
    for name in "ba":
        await rig.apply(name, rule(name, label=name))
    async with rig.operating():
        await rig.until_profiles({"both": "a"})
        for name in "ab":
            await rig.until_condition(name, "PriorityTie", "True", "different profiles for both.")
        await rig.label("both", {"a": None})
        for name in "ab":
            await until_equal(lambda name=name: rig.condition(name, "PriorityTie"), None)


async def test_a_tuned_in_another_namespace_is_ignored_and_told_so(rig):
    await rig.add_node("a")
    await rig.apply("stray", rule("stray", 0), namespace="default")
    async with rig.operating():
        await rig.until_condition("stray", "Valid", "False", rig.namespace, namespace="default")
        await rig.until_profiles({"a": STOCK})


async def test_without_stock_tuning_only_selected_nodes_have_a_profile(rig):
    await rig.add_node("a", {"db": ""})
    await rig.add_node("b")
    await rig.apply("db", rule("db", label="db"))
    async with rig.operating(stock=False):
        await rig.until_profiles({"a": "db"})
        assert (await rig.get(Tuned, "default")).spec.recommend == ()
        await rig.delete(Tuned, "db")
        await rig.until_profiles({})


@pytest.mark.parametrize(
    ("kind", "name", "edit"),
    [
        (Tuned, "default", {"recommend": [rule("edited", 0)], "profile": []}),
        (Tuned, "rendered", {"recommend": [rule("edited", 0)], "profile": []}),
        (Profile, "a", {"config": {"tunedProfile": "edited", "debug": True}}),
        (DaemonSet, "tuned", {"template": {"spec": {"hostNetwork": False}}}),
        (DaemonSet, "tuned", {"template": {"spec": {"nodeSelector": {"no": "node"}}}}),
    ],
)
async def test_the_operators_objects_come_back_when_edited_or_deleted(rig, kind, name, edit):
    async def spec():
        found = await rig.get(kind, name)
        return found and found.spec

    await rig.add_node("a")
    async with rig.operating():
        original = await eventually(spec)
        await rig.patch(kind, name, {"spec": edit})
        await until_equal(spec, original)
        await rig.delete(kind, name)
        await until_equal(spec, original)

        async def owners():
            found = [
                await rig.get(*each)
                for each in ((Profile, "a"), (DaemonSet, "tuned"), (Tuned, "rendered"))
            ]
            return {o.uid for each in found if each for o in each.metadata.owner_references}

        await until_equal(owners, {(await rig.get(Tuned, "default")).metadata.uid})


async def test_rendered_mirrors_every_profile(rig):
    await rig.apply("t", profiles={"z": "[z]", "a": "[a]"})
    async with rig.operating():
        rendered = await eventually(lambda: rig.get(Tuned, "rendered"))
    assert [profile.name for profile in rendered.spec.profile] == ["a", "openshift", "z"]


async def test_a_new_release_replaces_the_agents_and_changes_no_profiles_spec(rig):
    async def agent():
        found = await rig.get(DaemonSet, "tuned")
        return found and found.spec["template"]["spec"]["containers"][0]["image"]

    async def release():
        found = await rig.get(Profile, "a")
        return found and found.metadata.annotations["tuned.openshift.io/bootcmdline-deps"]

    await rig.add_node("a")
    for version in "12":
        async with rig.operating(image=f"image:{version}", release_version=version):
            await until_equal(agent, f"image:{version}")
            await until_equal(release, f"{version},default:1")
    assert (await rig.get(Profile, "a")).metadata.generation == 1


async def test_unmanaged_touches_nothing_until_it_is_managed_again(rig):
    await rig.add_node("a")
    async with rig.operating():
        await rig.until_profiles({"a": STOCK})
        await eventually(lambda: rig.get(DaemonSet, "tuned"))
        await set_management(rig, "Unmanaged")
        await until_equal(
            lambda: REGISTRY.get_sample_value("nodesmith_cache_objects", {"resource": "nodes"}), 0
        )
        before = len(rig.plane.writes())
        await rig.apply("t", rule("new"))
        await rig.delete(DaemonSet, "tuned")
        await rig.patch(Tuned, "default", {"spec": {"managementState": "Force"}})
        await rig.until_profiles({"a": "new"})
        await eventually(lambda: rig.get(DaemonSet, "tuned"))
    ours = [
        (w.resource, w.name) for w in rig.plane.writes()[before:] if w.namespace == rig.namespace
    ]
    assert ours[:2] == [("tuneds", "t"), ("daemonsets", "tuned")]
    assert ("tuneds", "default") in ours[2:4]
    assert (await rig.get(Tuned, "default")).spec.management_state == "Force"


async def test_removed_deletes_what_the_operator_made_going_on_past_errors(rig):
    await rig.add_node("a")
    await rig.add_node("stuck")
    async with faulty_proxy(rig.client) as proxy, rig.operating(proxy.client):
        await rig.until_profiles({"a": STOCK, "stuck": STOCK})
        await eventually(lambda: rig.get(DaemonSet, "tuned"))
        proxy.intercept = lambda seen: refusal(500) if seen.path.endswith("/stuck") else None
        await set_management(rig, "Removed")
        await rig.until_profiles({"stuck": STOCK})
        await until_equal(lambda: rig.get(Tuned, "rendered"), None)
        proxy.answer_next()
        await rig.until_profiles({})
        await until_equal(lambda: rig.get(DaemonSet, "tuned"), None)


async def test_the_agents_outlive_removal_until_their_nodes_are_released(rig):
    tuned_mark = "tuned.openshift.io/bootcmdline-deps"
    await rig.add_node("a")
    await rig.client.patch(Node, Key("a"), {"metadata": {"annotations": {tuned_mark: "1"}}})
    async with faulty_proxy(rig.client) as proxy, rig.operating(proxy.client):
        await rig.until_profiles({"a": STOCK})
        await eventually(lambda: rig.get(DaemonSet, "tuned"))
        await set_management(rig, "Removed")
        await rig.until_profiles({})
        proxy.requests.clear()
        await eventually(lambda: any(seen.path == "/api/v1/nodes" for seen in proxy.requests))
        assert await rig.get(DaemonSet, "tuned")
        await rig.client.patch(Node, Key("a"), {"metadata": {"annotations": {tuned_mark: None}}})
        await until_equal(lambda: rig.get(DaemonSet, "tuned"), None)


async def test_openshifts_apis_are_used_from_the_moment_that_they_appear(spare_rig):
    rig, client = spare_rig, spare_rig.client
    rig.namespace = "made-by-the-operator"
    await rig.add_node("by-role", {"node-role.kubernetes.io/rt": ""})
    await rig.add_node("by-pool", {"fast": ""})
    async with rig.operating(release_version="4.99"):
        await rig.until_profiles({"by-role": STOCK, "by-pool": STOCK})
        await rig.apply("rt", rule("rt", machineConfigLabels={ROLE_LABEL: "rt"}))
        await rig.until_profiles({"by-role": "rt", "by-pool": STOCK})
        for kind in (MachineConfigPool, ClusterOperator):
            await client.create(CustomResourceDefinition, schemaless_crd(kind.resource))
            await eventually(lambda kind=kind: Discovery(client).serves(kind.resource))
        await rig.until_profiles({"by-role": STOCK, "by-pool": STOCK})
        spec = {
            "nodeSelector": {"matchLabels": {"fast": ""}},
            "machineConfigSelector": {"matchLabels": {ROLE_LABEL: "rt"}},
        }
        await client.create(MachineConfigPool, {"metadata": {"name": "fast"}, "spec": spec})
        await rig.until_profiles({"by-role": STOCK, "by-pool": "rt"})

        await rig.until_condition("node-tuning", "Available", "False", kind=ClusterOperator)
        assert (await client.get(ClusterOperator, "node-tuning")).status.versions == ()
        counts = ("currentNumberScheduled", "updatedNumberScheduled", "numberAvailable")
        status = {"observedGeneration": 1, **dict.fromkeys(counts, 2)}
        await rig.patch(DaemonSet, "tuned", {"status": status}, subresource="status")
        await rig.until_condition(
            "node-tuning", "Available", "True", "2 of 2 Profiles", kind=ClusterOperator
        )
        versions = (await client.get(ClusterOperator, "node-tuning")).status.versions
        assert {v.name: v.version for v in versions} == {
            "operator": "4.99",
            "ocp-tuned": "4.99",
        }


async def test_a_time_that_python_cannot_read_does_not_hide_a_tuned(rig):
    await rig.add_node("a")
    await rig.apply("t", rule("mine"))
    odd = {"type": "Odd", "status": "True", "lastTransitionTime": "0000-01-01T00:00:00Z"}
    await rig.patch(Tuned, "t", {"status": {"conditions": [odd]}}, subresource="status")
    async with rig.operating():
        await rig.until_profiles({"a": "mine"})


async def test_inserting_a_rule_that_selects_nothing_rewrites_no_profile(rig):
    await rig.add_node("a")
    await rig.apply("t", rule("mine"))
    async with rig.operating():
        await rig.until_profiles({"a": "mine"})
        before = await rig.get(Profile, "a")
        await rig.apply("t", rule("other", label="absent"), rule("mine"))
        await barrier(rig)
    assert await rig.get(Profile, "a") == before


async def test_what_rendered_has_no_room_for_is_named(rig):
    for name in "ab":
        await rig.apply(name, profiles={name: "#" * 800_000})
    async with rig.operating():
        await rig.until_condition("rendered", "Valid", "True", "in force all the same: b.")
    assert [p.name for p in (await rig.get(Tuned, "rendered")).spec.profile] == ["a", "openshift"]


async def test_only_a_misspelt_wish_to_defer_is_warned_of(rig):
    await rig.apply("typo", annotations={"tuned.openshift.io/deferred": "Always"})
    await rig.apply("t", annotations={"tuned.openshift.io/deferred": "always"})
    async with rig.operating():
        await rig.until_condition("typo", "Valid", "True", "changes apply at once")
        assert (await rig.until_condition("t", "Valid", "True")).message == ""


async def test_a_new_release_drops_what_it_does_not_want_from_the_daemonset(rig):
    async def selector():
        found = await rig.get(DaemonSet, "tuned")
        return found and found.spec["template"]["spec"]["nodeSelector"]

    async with rig.operating():
        wanted = await eventually(selector)
    extra = {"template": {"spec": {"nodeSelector": {"old": "yes"}}}}
    await rig.patch(DaemonSet, "tuned", {"spec": extra})
    async with rig.operating(image="image:2"):
        await until_equal(selector, wanted)
