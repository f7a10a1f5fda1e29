import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodesmith.kube.snapshot import Overlay, Snapshot
from nodesmith.tuning.openshift import MachineConfigPool
from nodesmith.tuning.pools import ROLE_LABEL
from nodesmith.tuning.recommend import Hold, Release, recommend
from nodesmith.tuning.revision import revision_of
from nodesmith.tuning.settings import TuningSettings
from tests.support.builders import build, node, pod, profile_text, rule, tuned

ROLE = "node-role.kubernetes.io/"


def decide(subject, *objects, stock=True):
    view = Snapshot(objects)
    return recommend(view, subject, revision_of(view, TuningSettings(stock=stock)))


def profile_of(subject, *objects):
    return decide(subject, *objects).spec.config.tuned_profile


def roles(*names):
    return node(labels={ROLE + name: "" for name in names})


def pool(name, takes=None):
    selector = {"key": ROLE_LABEL, "operator": "In", "values": takes or [name]}
    spec = {
        "nodeSelector": {"matchLabels": {ROLE + name: ""}},
        "machineConfigSelector": {"matchExpressions": [selector]},
    }
    return build(MachineConfigPool, {"metadata": {"name": name}, "spec": spec})


def for_role(role, priority=20):
    return tuned(role, rule(f"for-{role}", priority, machineConfigLabels={ROLE_LABEL: role}))


@pytest.mark.parametrize(
    ("role", "profile"),
    [
        ("control-plane", "openshift-control-plane"),
        ("master", "openshift-control-plane"),
        ("infra", "openshift-control-plane"),
        ("worker", "openshift-node"),
    ],
)
def test_stock_rules_cover_every_node_unless_switched_off(role, profile):
    assert profile_of(roles(role)) == profile
    assert decide(roles(role), stock=False) == Release("no Tuned selects it")


def test_an_edit_of_default_or_rendered_or_elsewhere_retunes_nothing():
    others = (
        tuned("default", rule("edited", 0)),
        tuned("rendered", rule("edited", 0), profiles={"openshift": "[other]"}),
        tuned("foreign", rule("foreign", 0), namespace="elsewhere"),
    )
    assert decide(node(), *others).spec == decide(node()).spec


@pytest.mark.parametrize("system", ["windows", ""])
def test_only_linux_nodes_are_tuned(system):
    assert isinstance(decide(node(labels={"kubernetes.io/os": system})), Hold)


@pytest.mark.parametrize(
    ("match", "selects"),
    [
        ([], True),
        ([{"label": "a"}], True),
        ([{"label": "a", "value": "1"}], True),
        ([{"label": "a", "value": "2"}], False),
        ([{"label": "a", "value": ""}], False),
        ([{"label": "empty", "value": ""}], True),
        ([{"label": ""}], False),
        ([{"label": "no"}, {"label": "a"}], True),
        ([{"label": "a", "match": [{"label": "no"}]}], False),
        ([{"label": "a", "match": [{"label": "no"}, {"label": "empty"}]}], True),
        ([{"label": "no", "match": [{"label": "a"}]}], False),
        ([{"label": "a", "match": [{}]}], True),
        ([{"label": "a", "match": [{"label": "a", "value": None, "match": None}]}], True),
        ([{"label": "a", "match": [{"label": "a", "type": "Pod"}]}], True),
        ([{"label": "web"}], False),
        ([{"label": "a", "type": "pod"}], False),
        ([{"label": "web", "type": "pod", "value": "1"}], True),
        ([{"label": "web", "type": "pod", "match": [{"label": "db", "type": "pod"}]}], True),
        ([{"label": "far", "type": "pod"}], False),
        ([{"label": "Succeeded", "type": "pod"}, {"label": "Failed", "type": "pod"}], False),
        ([{"label": "Pending", "type": "pod"}], True),
    ],
)
def test_label_tests(match, selects):
    pods = [
        pod("web", "node", {"web": "1"}),
        pod("db", "node", {"db": ""}),
        pod("far", "another", {"far": ""}),
        *(pod(p, "node", {p: ""}, phase=p) for p in ("Succeeded", "Failed", "Pending")),
    ]
    subject = node(labels={"a": "1", "empty": ""})
    assert (profile_of(subject, tuned("t", rule("mine", match=match)), *pods) == "mine") is selects


def test_the_reason_names_the_rule_and_the_tests_that_held():
    match = [
        {"label": "no"},
        {"label": "a", "value": "1", "match": [{"label": "b", "type": "pod"}]},
    ]
    rules = tuned("t", rule("other", label="no"), rule("mine", 7, match=match))
    decision = decide(node(labels={"a": "1"}), rules, pod("p", "node", {"b": ""}))
    assert decision.reason == "Tuned t at priority 7: node label a=1 and pod label b"


@given(
    st.dictionaries(
        st.text("aB-1", min_size=1, max_size=2), st.lists(st.integers(0, 2), max_size=3)
    )
)
def test_lowest_priority_wins_then_the_tuneds_name_then_the_rules_place(priorities):
    ranked = sorted(
        (p, name, place) for name, ps in priorities.items() for place, p in enumerate(ps)
    )
    tuneds = [
        tuned(name, *(rule(f"{name}.{place}", p) for place, p in enumerate(ps)))
        for name, ps in priorities.items()
    ]
    random.Random(0).shuffle(tuneds)
    decision = decide(node(), *tuneds)
    best = [f"{name}.{place}" for p, name, place in ranked if p == ranked[0][0]]
    given_in_order = [hit.rule.recommend.profile for hit in (decision.hit, *decision.ties)]
    assert given_in_order == (best or ["openshift-node"])


def test_two_rules_for_the_same_profile_are_no_tie():
    assert decide(node(), tuned("a", rule("same")), tuned("b", rule("same"))).ties == ()


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "labels"),
        ({"machineConfigLabels": {}}, None),
        ({"machineConfigLabels": {ROLE_LABEL: "rt"}}, "pool"),
        ({"machineConfigLabels": {ROLE_LABEL: "other"}}, None),
        ({"machineConfigLabels": {ROLE_LABEL: "other"}, "match": []}, "labels"),
        ({"machineConfigLabels": {ROLE_LABEL: "rt"}, "match": [{"label": "no"}]}, "pool"),
        ({"machineConfigLabels": {ROLE_LABEL: "rt"}, "match": [{"label": ROLE + "rt"}]}, "labels"),
    ],
)
def test_label_tests_come_before_pools(fields, expected):
    decision = decide(roles("rt"), tuned("t", rule("mine", **fields)), stock=False)
    hit = getattr(decision, "hit", None)
    assert (hit and ("pool" if hit.pool else "labels")) == expected


@pytest.mark.parametrize("with_pool_api", [True, False])
@pytest.mark.parametrize(
    ("has", "profile"),
    [
        (["worker"], "for-worker"),
        (["worker", "rt"], "for-rt"),
        (["worker", "rt", "unrelated"], "for-rt"),
        (["worker", "rt", "gpu"], "openshift-node"),
        (["master"], "for-master"),
        (["master", "worker"], "for-master"),
        (["master", "rt"], "for-master"),
        (["master", "rt", "worker"], "for-worker"),
    ],
)
def test_pools_have_the_same_precedence_with_and_without_their_api(has, profile, with_pool_api):
    names = ["rt", "gpu", "worker", "master"]
    rules = [for_role(name, priority) for priority, name in enumerate(names)]
    pools = [pool(name) for name in names] if with_pool_api else []
    assert profile_of(roles(*has), *rules, *pools) == profile


def test_without_the_pool_api_every_node_is_a_master_or_a_worker():
    rules = [for_role("master"), for_role("worker")]
    assert profile_of(roles(), *rules) == "for-worker"
    assert profile_of(roles("control-plane"), *rules) == "for-master"


@pytest.mark.parametrize(
    "selector", [None, {}, {"matchExpressions": [{"key": "a", "operator": "Like"}]}]
)
@pytest.mark.parametrize("field", ["nodeSelector", "machineConfigSelector"])
def test_an_empty_or_invalid_pool_selector_selects_nothing(field, selector):
    spec = {
        "nodeSelector": {"matchLabels": {ROLE + "rt": ""}},
        "machineConfigSelector": {"matchLabels": {ROLE_LABEL: "rt"}},
        field: selector,
    }
    broken = build(MachineConfigPool, {"metadata": {"name": "rt"}, "spec": spec})
    assert profile_of(roles("rt"), for_role("rt"), broken) == "openshift-node"


@pytest.mark.parametrize(
    ("provider_id", "provider"), [("aws:///eu/i-1", "aws"), ("metal", "metal"), ("", "")]
)
def test_the_operand_and_provider_reach_the_profile(provider_id, provider):
    operand = {"debug": True, "verbosity": 3, "tunedConfig": {"reapply_sysctl": False}}
    config = decide(
        node(provider_id=provider_id), tuned("t", rule("p", operand=operand))
    ).spec.config
    assert (config.provider_name, config.debug, config.verbosity) == (provider, True, 3)
    assert config.tuned_config.reapply_sysctl is False


def test_a_node_gets_only_the_profiles_that_it_may_include():
    profiles = {
        "db": profile_text("base,openshift-node"),
        "base": profile_text(),
        "unused": profile_text(),
        "provider-aws": profile_text(),
        "provider-gce": profile_text(),
    }
    decision = decide(
        node(provider_id="aws://1"),
        tuned("rules", rule("db"), generation=3),
        tuned("texts", profiles=profiles, generation=5),
        tuned("unrelated", rule("unused", label="no")),
    )
    assert [p.name for p in decision.spec.profile] == ["base", "db", "openshift", "provider-aws"]
    assert decision.generations == {"default": 0, "rules": 3, "texts": 5}


@pytest.mark.parametrize(
    ("flawed", "reason"),
    [
        ([tuned("a", profiles={"x": "[a]"}), tuned("b", profiles={"x": "[b]"})], "in a, b"),
        ([tuned("a", profiles={"x": "no section"})], "line 1"),
        ([tuned("a", rule("../x", 0, label="affected"))], "not a profile's name"),
        (
            [tuned("a", rule("x", 0, match=[{"label": "affected", "match": [{"value": 1}]}]))],
            "quotes",
        ),
        (
            [tuned("a", rule("x", 0, match=[{"label": "affected", "match": [{"lable": "b"}]}]))],
            "lable",
        ),
    ],
)
def test_a_flaw_holds_only_the_nodes_that_it_touches(flawed, reason):
    user = tuned("user", rule("uses-x", label="affected"), profiles={"uses-x": profile_text("x")})
    assert reason in decide(node(labels={"affected": ""}), user, *flawed).reason
    assert isinstance(decide(node(labels={"affected": ""}), user, *flawed), Hold)
    assert profile_of(node(), user, *flawed) == "openshift-node"


def test_identical_definitions_are_no_clash():
    twins = [tuned(name, rule("x"), profiles={"x": "[main]"}) for name in "ab"]
    assert [profile.name for profile in decide(node(), *twins).spec.profile] == ["x"]


@pytest.mark.parametrize(("value", "mode"), [("always",) * 2, ("update",) * 2, ("never", None)])
def test_deferral_comes_from_the_winning_tuned(value, mode):
    winner = tuned("a", rule("x", 1), annotations={"tuned.openshift.io/deferred": value})
    loser = tuned("b", rule("y", 2), annotations={"tuned.openshift.io/deferred": "always"})
    assert decide(node(), winner, loser).deferred == mode


def test_a_change_can_be_previewed_and_a_node_kept_on_the_revision_before_it():
    now = Snapshot([tuned("t", rule("old"))])
    then = Overlay(now, Snapshot([tuned("t", rule("new"))]))
    revisions = [revision_of(view, TuningSettings()) for view in (now, then)]
    decisions = [recommend(then, node(), revision) for revision in revisions]
    assert [decision.spec.config.tuned_profile for decision in decisions] == ["old", "new"]


def test_while_a_tuned_cannot_be_read_every_node_keeps_what_it_has():
    class Partial(Snapshot):
        def unreadable(self, kind, namespace=""):
            return ["Tuned db cannot be read"]

    view = Partial()
    revision = revision_of(view, TuningSettings(stock=False))
    assert recommend(view, node(), revision) == Hold("Tuned db cannot be read")
