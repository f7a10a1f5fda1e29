import json

import pytest

from nodesmith.disruption.policy.api import NodePolicy
from nodesmith.fleet.capture.kinds import RESOURCES, id_of
from nodesmith.fleet.capture.redaction import redacted
from nodesmith.fleet.plan.merging import LAST_APPLIED
from nodesmith.fleet.plan.terminal import as_diff
from nodesmith.runtime.pause import HANDS_OFF_LABEL, Pause
from nodesmith.tuning.api import (
    BOOTCMDLINE_ANNOTATION,
    DEFAULT_NAMESPACE,
    DEFERRED_ANNOTATION,
    Profile,
    Tuned,
)
from nodesmith.tuning.hosted.api import PROFILE_CONFIG_LABEL
from nodesmith.tuning.openshift import MachineConfig, MachineConfigPool
from nodesmith.tuning.performance.api import PerformanceProfile
from nodesmith.tuning.performance.plan import plan_for
from nodesmith.tuning.pools import ROLE_LABEL
from nodesmith.tuning.resolver.api import NodeFacts
from nodesmith.tuning.resolver.stock import Stock
from tests.fleet.plan.support import REBOOTS, capture_of, diff, node, of, plan_of, pool_tuned, tuned
from tests.support.builders import rule, tuned_body
from tests.support.openshift import pool_body

NODES = [node("a", db=""), node("b")]
POOL = [node("a", "rt"), node("b", "rt"), node("c")]
ONE, TWO = "[sysctl]\nvm.swappiness=1\n", "[sysctl]\nvm.swappiness=2\n"
STOCK = Stock(
    profiles={"openshift": "[main]\n", "base": "[sysctl]\nvm.swappiness=60\nvm.dirty_ratio=9\n"}
)


def named(name, **fields):
    return {"metadata": {"name": name, "namespace": DEFAULT_NAMESPACE}, **fields}


def profile(node_name, name, text=None):
    texts = [{"name": name, "data": text}] if text else []
    return of(Profile, named(node_name, spec={"config": {"tunedProfile": name}, "profile": texts}))


def performance(isolated="2-3", version="v2"):
    cpu = {"reserved": "0-1", "isolated": isolated}
    spec = {"nodeSelector": {"node-role.kubernetes.io/rt": ""}, "cpu": cpu}
    body = of(PerformanceProfile, {"metadata": {"name": "rt"}, "spec": spec})
    return body | {"apiVersion": f"performance.openshift.io/{version}"}


def reboots(plan):
    return {each.node: each.by for each in plan.disruptions if each.action == "reboot"}


def test_a_new_tuned_changes_only_the_nodes_that_it_selects():
    text = f"{ONE}[sysfs]\n/sys/kernel/mm/ksm/run=0\n[bootloader]\ncmdline=nosmt\n"
    plan = plan_of(NODES, [tuned("db", text)])
    assert diff(plan) == {
        ("a", "profile"): (None, "db"),
        ("a", "sysctl.vm.swappiness"): (None, "1"),
        ("a", "sysfs./sys/kernel/mm/ksm/run"): (None, "0"),
        ("a", "bootcmdline"): (None, "nosmt"),
    }
    assert plan.changes[2].after_origin == "profile 'db', line 2"
    assert plan.changes[0].reason == "Tuned db at priority 20: node label db"
    [warning] = plan.warnings
    assert "kernel arguments of a are not installed" in warning
    assert not plan.disruptions


@pytest.mark.parametrize("same", [tuned("db", ONE), pool_tuned("rt", "nosmt"), performance()])
def test_applying_what_is_there_changes_nothing(same):
    assert plan_of([*POOL, node("d", db=""), same], [same]).is_empty


def test_a_comment_is_an_edit_that_changes_no_node():
    plan = plan_of([*NODES, tuned("db", ONE)], [tuned("db", f"# why\n{ONE}")])
    assert (plan.changes, plan.is_empty) == ((), False)


@pytest.mark.parametrize(
    ("reported", "before"),
    [(profile("a", "db", TWO), "2"), (profile("a", "db"), "1"), (profile("b", "other"), None)],
)
def test_where_there_are_profiles_they_say_what_a_node_has(reported, before):
    plan = plan_of([*NODES, tuned("db", ONE), reported], [tuned("db", "[sysctl]\nvm.swappiness=3")])
    assert diff(plan)["a", "sysctl.vm.swappiness"] == (before, "3")


def test_a_deletion_uncovers_the_next_rule():
    fallback = of(Tuned, tuned_body("all", rule("all", 30), profiles={"all": TWO}))
    plan = plan_of([*NODES, tuned("db", ONE), fallback], delete=["tuned/db"])
    assert diff(plan) == {
        ("a", "profile"): ("db", "all"),
        ("a", "sysctl.vm.swappiness"): ("1", "2"),
    }


def test_a_snapshots_own_default_counts_on_both_sides():
    default = of(Tuned, tuned_body("default", rule("mine", 40), profiles={"mine": TWO}))
    plan = plan_of([*NODES, default], [tuned("db", ONE)])
    assert diff(plan) == {
        ("a", "profile"): ("mine", "db"),
        ("a", "sysctl.vm.swappiness"): ("2", "1"),
    }


@pytest.mark.parametrize(
    ("config", "expected"),
    [(None, {}), ({"tuning": {"stock": False}}, {("b", "profile"): ("openshift-node", None)})],
)
def test_switching_from_upstream_depends_on_stock_tuning(config, expected):
    default = of(Tuned, tuned_body("default", rule("openshift-node", 40)))
    plan = plan_of([node("b"), default, profile("b", "openshift-node")], config=config)
    assert diff(plan) == expected
    assert ("--stock-tuning" in plan.warnings[0]) == (config is None)


def test_an_unknown_stock_profile_is_a_warning_and_a_known_one_is_shown():
    new = [tuned("db", f"[main]\ninclude=base\n{ONE}")]
    unknown, known = plan_of(NODES, new), plan_of(NODES, new, stock=STOCK)
    assert diff(unknown)["a", "sysctl.vm.swappiness"] == (None, "1")
    assert not unknown.errors
    assert "no Tuned defines base" in unknown.warnings[0]
    assert diff(known) == diff(unknown) | {("a", "sysctl.vm.dirty_ratio"): (None, "9")}
    assert not known.warnings


def test_another_unknown_include_is_a_change():
    old, new = (tuned("db", f"[main]\ninclude={name}\n") for name in ("x", "y"))
    assert diff(plan_of([*NODES, old], [new])) == {("a", "include"): ("x", "y")}


def test_an_edit_of_a_variable_shows_in_a_value_that_only_the_node_can_tell():
    text = "[variables]\ncpus={}\n[sysctl]\nx.mask=${{f:cpulist_invert:${{cpus}}}}\n"
    [change] = plan_of([*NODES, tuned("db", text.format(1))], [tuned("db", text.format(2))]).changes
    assert (change.after, change.certain) == ("${f:cpulist_invert:2}", False)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("[sysctl]\nvm.swappiness=2\noops\n", 3),
        ("[main]\ninclude=absent\n", 2),
        ("[main]\n\ninclude=../x\n", 3),
        ("[variables]\n\n\nx=${f:assertion:fails:1:2}\n", 4),
    ],
)
def test_an_invalid_profile_is_an_error_with_its_line_and_changes_no_node(text, line):
    plan = plan_of([*NODES, tuned("db", ONE)], [tuned("db", text)], stock=STOCK)
    [error] = plan.errors
    assert error.startswith(f"new.yaml:{10 + line}: Tuned db: ")
    assert f"line {line}" in error
    assert not plan.changes


def test_an_old_flaw_is_a_warning_and_one_that_a_deletion_causes_is_an_error():
    cluster = [*NODES, tuned("bad", "oops"), tuned("db", "[main]\ninclude=x\n"), tuned("x", ONE)]
    plan = plan_of(cluster, delete=["tuned/x"], stock=STOCK)
    assert [text.partition(":")[0] for text in (*plan.warnings, *plan.errors)] == [
        "Tuned bad",
        "Tuned db",
    ]
    assert len(plan.errors) == 1


@pytest.mark.parametrize(
    ("more", "new", "said"),
    [
        ([], tuned("db", ONE, namespace="default"), "it is in the namespace default"),
        ([], tuned("nobody", ONE), "its rules win on no node"),
        ([tuned("db", ONE, namespace="default")], node("a"), "not the snapshot's default/db"),
        (
            [of(Tuned, tuned_body("default", managementState="Unmanaged"))],
            tuned("db", ONE),
            "Unmanaged",
        ),
    ],
)
def test_a_tuned_without_effect_is_pointed_out(more, new, said):
    plan = plan_of([*NODES, *more], [new])
    assert not plan.changes
    assert said in plan.warnings[0]


@pytest.mark.parametrize(
    ("cluster", "annotations", "waits"),
    [
        (NODES, {}, ""),
        (NODES, {DEFERRED_ANNOTATION: "update"}, "deferred until the node's next boot"),
        (
            [node("a", db="", **{HANDS_OFF_LABEL: ""})],
            {},
            f"the node has the label {HANDS_OFF_LABEL}",
        ),
        ([*NODES, of(Pause, {"metadata": {"name": "p"}})], {}, "tuning is paused by pause/p"),
    ],
)
def test_a_change_says_what_it_waits_for(cluster, annotations, waits):
    plan = plan_of([*cluster, tuned("db", ONE)], [tuned("db", TWO, annotations=annotations)])
    assert [each.waits for each in plan.changes] == [waits]


@pytest.mark.parametrize(("config", "by"), [(None, "you"), (REBOOTS, "nodesmith")])
@pytest.mark.parametrize(
    ("asked", "action", "rebooted"),
    [
        ({"new": [pool_tuned("rt", "nosmt quiet")]}, "update", "ab"),
        ({"new": [pool_tuned("rt", "nosmt", ONE)]}, None, ""),
        ({"new": [node("c", "rt")]}, None, "c"),
        ({"delete": ["tuned/rt"]}, "delete", "ab"),
    ],
)
def test_nodes_reboot_when_the_arguments_of_their_pool_change(config, by, asked, action, rebooted):
    plan = plan_of([*POOL, pool_tuned("rt", "nosmt")], config=config, **asked)
    assert {each.name: each.action for each in plan.objects}.get("nto-mc-rt") == action
    assert reboots(plan) == dict.fromkeys(rebooted, by)


def test_a_pool_that_disagrees_is_an_error_and_is_not_rebooted():
    facts = [
        of(NodeFacts, named(n, spec={"online": cpus, "present": cpus}))
        for n, cpus in (("a", "0-3"), ("b", "0-7"))
    ]
    plan = plan_of([*POOL, *facts], [pool_tuned("rt", "isolcpus=${f:cpulist_invert:0}")], REBOOTS)
    assert "need 2 different sets of kernel arguments" in plan.errors[0]
    assert not plan.disruptions


def test_a_deferred_change_publishes_nothing():
    deferred = pool_tuned("rt", "quiet", annotations={DEFERRED_ANNOTATION: "always"})
    plan = plan_of([*POOL, pool_tuned("rt", "nosmt")], [deferred], REBOOTS)
    assert not plan.disruptions
    assert "waits for a, b" in plan.warnings[0]


@pytest.mark.parametrize(("cmdline", "rebooted"), [("nosmt", ""), ("quiet", "a")])
def test_arguments_from_unknown_stock_profiles_are_not_taken_for_lost(cmdline, rebooted):
    include, member = "[main]\ninclude=realtime\n", node("a", "rt")
    member["metadata"]["annotations"] = {BOOTCMDLINE_ANNOTATION: "skew_tick=1 nosmt"}
    old = pool_tuned("rt", "nosmt", include)
    ours = {"tuned.openshift.io/generated-by-controller-version": "4"}
    metadata = {"name": "50-nto-rt", "labels": {ROLE_LABEL: "rt"}, "annotations": ours}
    published = {"metadata": metadata, "spec": {"kernelArguments": ["skew_tick=1", "nosmt"]}}
    reported = profile("a", "rt", old["spec"]["profile"][0]["data"])
    cluster = [
        member,
        old,
        reported,
        of(MachineConfigPool, pool_body("rt")),
        of(MachineConfig, published),
    ]
    plan = plan_of(cluster, [pool_tuned("rt", cmdline, include + ONE)])
    assert reboots(plan) == dict.fromkeys(rebooted, "machine-config-operator")


@pytest.mark.parametrize("version", ["v2", "v1"])
@pytest.mark.parametrize(
    ("pools", "by"),
    [([], "nodesmith"), ([of(MachineConfigPool, pool_body("rt"))], "machine-config-operator")],
)
def test_a_performance_profile_is_followed_to_its_reboots(version, pools, by):
    plan = plan_of(
        [*POOL, *pools, performance(version=version)], [performance("2-7", version)], REBOOTS
    )
    before, after = diff(plan)["a", "bootcmdline"]
    assert ("rcu_nocbs=2-3" in before, "rcu_nocbs=2-7" in after) == (True, True)
    assert reboots(plan) == dict.fromkeys("ab", by)
    assert not plan.errors


def test_deleting_a_performance_profile_takes_its_tuning_away():
    plan = plan_of([*POOL, performance()], delete=["performanceprofile/rt"])
    assert diff(plan)["a", "profile"] == ("openshift-node-performance-rt", None)


def test_an_invalid_performance_profile_keeps_the_last_good_tuning():
    plan = plan_of([*POOL, performance()], [performance("1-3")])
    assert plan.errors[0].startswith("new.yaml:")
    assert not plan.changes


@pytest.mark.parametrize("paused", [False, True])
def test_a_staged_rollout_shows_its_order(paused):
    rules = {"batch": 2, "paused": paused}
    policy = of(NodePolicy, {"metadata": {"name": "p"}, "spec": {"tuningRollout": rules}})
    sick = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    nodes = [node("a", db="") | sick, *(node(name, db="") for name in "bcde"), node("f")]
    plan = plan_of([*nodes, policy], [tuned("db", ONE)])
    [rollout] = plan.rollouts
    assert (rollout.steps, rollout.left_out) == ((("b",), ("c", "d"), ("e",)), ("a",))
    assert {each.waits for each in plan.changes} == {
        "the rollout of NodePolicy p is paused" * paused
    }
    assert "step 2, 2 nodes: c, d" in as_diff(plan, colour=False)


def captured(body):
    resource = next(each for each in RESOURCES if id_of(each) == (body["apiVersion"], body["kind"]))
    return json.loads(redacted(resource, body))


def test_a_machine_config_whose_files_are_hidden_is_not_rewritten():
    cluster = [*POOL, of(MachineConfigPool, pool_body("rt")), performance()]
    view = capture_of(cluster).view
    writes = plan_for(view, view.get(PerformanceProfile, "rt"), DEFAULT_NAMESPACE).writes
    assert any("config" in each.body.get("spec", {}) for each in writes)
    plan = plan_of([*cluster, *(captured(each.body) for each in writes), profile("c", "x")])
    assert [each.name for each in plan.objects] == ["50-nto-rt"]


def test_dropping_the_annotation_that_defers_applies_a_change_at_once():
    old = tuned("db", ONE, annotations={DEFERRED_ANNOTATION: "always"})
    old["metadata"]["annotations"][LAST_APPLIED] = json.dumps(old)
    old["metadata"]["uid"] = "1"
    assert [
        each.waits for each in plan_of([*NODES, captured(old)], [tuned("db", TWO)]).changes
    ] == [""]


def test_what_a_hosted_cluster_gets_from_config_maps_is_said_not_to_be_previewed():
    config = {"tuning": {"hosted": {"enabled": True, "namespace": "clusters-demo"}}}
    offer = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "offer"}}
    offer["metadata"]["labels"] = {PROFILE_CONFIG_LABEL: "true"}
    plan = plan_of(POOL, [offer, performance()], config)
    assert "not previewed, being of other kinds: ConfigMap offer" in plan.warnings
    assert "a hosted cluster takes no PerformanceProfiles" in plan.errors[0]
