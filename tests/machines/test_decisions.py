"""The smaller decisions about one machine."""

import re
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodesmith.kube.core import Node
from nodesmith.kube.meta import to_json
from nodesmith.kube.snapshot import Snapshot
from nodesmith.machines import bootstrap, deletion, names
from nodesmith.machines.api import MachineDeployment, MachineSet
from nodesmith.machines.copies import original_of
from nodesmith.machines.driver import Instance, ListedInstance
from nodesmith.machines.in_place import update_turn
from nodesmith.machines.lifecycle import Clock, Move
from nodesmith.machines.limits import limits_of
from nodesmith.machines.meltdown import replacement_obstacle
from nodesmith.machines.node_template import capacity_patch, node_patch, template_problem
from nodesmith.machines.nodes import is_leftover, own_node
from nodesmith.machines.orphans import find_strays
from nodesmith.machines.pools.node_marks import nodes_of
from nodesmith.machines.pools.pool import Pool
from nodesmith.machines.preservation import marks_patch, wish_patch
from nodesmith.machines.settings import MachinesSettings
from tests.support.builders import build
from tests.support.machines import machine, node_with

NOW = datetime(2030, 1, 1, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
PRESERVED = {"currentStatus": {"preserveExpiryTime": NOW + MINUTE}}
EXPIRED = {"currentStatus": {"preserveExpiryTime": NOW}}


@pytest.mark.parametrize(
    ("provider_id", "claimed_by", "is_ours"),
    [
        ("aws:///eu-west-1a/i-1", None, True),
        ("aws:///eu-west-1a/i-2", "m", False),
        ("", None, True),
        ("", "m", True),
        ("", "another", False),
    ],
)
def test_a_node_is_a_machines_own_only_if_nothing_says_otherwise(provider_id, claimed_by, is_ours):
    labels = {names.MACHINE_NAME_LABEL: claimed_by} if claimed_by else {}
    node = node_with(spec={"providerID": provider_id}, metadata={"labels": labels})
    assert bool(own_node(machine(providerID="aws:///eu-west-1/i-1"), node)) == is_ours


@pytest.mark.parametrize(
    ("name", "provider_id", "age", "just_made", "expected"),
    [
        ("ip-1", "x:///new", -1, True, False),
        ("ip-1", "x:///old", -1, False, True),
        ("ip-1", "", -1, True, True),
        ("ip-1", "", -1, False, False),
        ("ip-1", "", 1, False, True),
        ("m", "", 1, True, False),
    ],
)
def test_a_leftover_node(name, provider_id, age, just_made, expected):
    metadata = {"creationTimestamp": NOW - age * MINUTE}
    node = node_with(name, metadata=metadata, spec={"providerID": provider_id})
    vm = Instance(provider_id="x:///new", node_name=name)
    subject = machine(metadata={"creationTimestamp": NOW})
    assert is_leftover(node, subject, vm, just_made=just_made) == expected


def owned_by(name):
    reference = {"apiVersion": "v1", "kind": "Owner", "name": name, "uid": name, "controller": True}
    return {"ownerReferences": [reference]}


def machine_set(name, replicas, deployment=None):
    metadata = {"name": name, "namespace": "ns", "uid": name}
    metadata |= owned_by(deployment) if deployment else {}
    return build(MachineSet, {"metadata": metadata, "spec": {"replicas": replicas}})


@pytest.mark.parametrize(
    ("sibling", "deployment", "is_held"),
    [
        ({"phase": "Unknown"}, "d", False),
        ({"phase": "Failed", "status": PRESERVED}, "d", False),
        ({"phase": "Failed"}, "d", True),
        ({"phase": "Pending"}, "d", True),
        ({"phase": "Terminating", "status": PRESERVED}, "d", True),
        (None, "d", True),
        ({"phase": "Pending"}, "another", False),
        ({"phase": "Pending"}, None, False),
    ],
)
def test_the_meltdown_guard_spans_a_deployments_sets(sibling, deployment, is_held):
    ill = machine("ill", "Unknown", metadata=owned_by("old"))
    others = [machine("other", metadata=owned_by("new"), **sibling)] if sibling else []
    view = Snapshot([machine_set("old", 1, "d"), machine_set("new", 1, deployment), ill, *others])
    assert bool(replacement_obstacle(view, ill)) == is_held


@pytest.mark.parametrize(
    ("namesake", "owner", "age", "fate"),
    [
        (None, "us", 1, "doomed"),
        (None, "us", -1, "young"),
        (None, "them", 1, "foreign"),
        (None, "", 1, "foreign"),
        (machine(phase="Running", providerID="vm"), "us", 1, None),
        (machine("renamed", "Running", providerID="vm"), "us", 1, None),
        (machine(phase="Running", providerID="other"), "us", 1, "doomed"),
        (machine(phase="CrashLoopBackOff", providerID="other"), "us", 1, None),
        (machine(phase="Terminating"), "us", 1, None),
        (machine(phase="Failed", providerID="other", status=PRESERVED), "us", 1, None),
    ],
)
def test_the_fate_of_a_listed_vm(namesake, owner, age, fate):
    vm = ListedInstance(provider_id="vm", machine_name="m", owner=owner, created=NOW - age * MINUTE)
    strays = find_strays([vm], filter(None, [namesake]), "us", NOW)
    fates = [name for name in ("doomed", "young", "foreign") if getattr(strays, name)]
    assert fates == ([fate] if fate else [])


@pytest.mark.parametrize(
    ("listed", "written", "is_same"),
    [
        ("aws:///eu-west-1/i-0a", "aws:///eu-west-1/i-0a", True),
        ("aws:///eu-west-1/i-0a", "aws:///eu-west-1b/i-0a", True),
        ("aws:///eu-west-1/i-0a", "aws:///eu-west-1/i-0b", False),
        ("racks://north/100", "racks://south/100", False),
    ],
)
def test_each_spelling_of_a_vm_marks_a_copy_and_spares_the_vm(listed, written, is_same):
    original, copy = machine("m", "Running", providerID=listed), machine("c", providerID=written)
    assert original_of(Snapshot([original, copy]), copy) == (original if is_same else None)
    vm = ListedInstance(provider_id=listed, machine_name="m", owner="us", created=NOW - MINUTE)
    strays = find_strays([vm], [machine("m", "Running", providerID=written)], "us", NOW)
    assert strays.doomed == ([] if is_same else [vm])


def test_without_a_mark_of_our_own_no_vm_is_doomed():
    vm = ListedInstance(provider_id="vm", machine_name="m", owner="", created=NOW - MINUTE)
    assert find_strays([vm], [], "", NOW).foreign == [vm]


@pytest.mark.parametrize(
    ("label", "conditions", "minutes"),
    [
        ("", {}, 120),
        ("false", {"ReadonlyFilesystem": "False"}, 120),
        ("true", {}, 0),
        ("", {"Ready": "Unknown"}, 4),
        ("", {"ReadonlyFilesystem": "True"}, 4),
    ],
)
def test_when_a_drain_may_use_force(label, conditions, minutes):
    subject = machine(metadata={"deletionTimestamp": NOW, "labels": {"force-deletion": label}})
    node = node_with(since=NOW - MINUTE, **conditions)
    assert deletion.force_of(subject, node, NOW + 120 * MINUTE).at == NOW + minutes * MINUTE


def test_a_step_that_came_with_a_copied_manifest_skips_no_drain():
    annotations = {names.DELETION_STEP: "DeleteVM", names.DELETION_REASON: "Unhealthy"}
    metadata = {"deletionTimestamp": NOW, "annotations": annotations}
    copy = machine(phase="Running", providerID="vm", metadata=metadata)
    assert deletion.step_of(copy) is None
    assert set(deletion.start_patch(copy)["metadata"]["annotations"].values()) == {
        "Drain",
        "ScaleDown",
    }


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (b"<<BOOTSTRAP_TOKEN>> <<MACHINE_NAME>> <<MACHINE_NAME>>", b"a.b m m"),
        (b"%3C%3CBOOTSTRAP_TOKEN%3E%3E,%3C%3CMACHINE_NAME%3E%3E", b"a.b,m"),
        (b"<<MACHINE_NAME>> %3C%3CMACHINE_NAME%3E%3E", b"m %3C%3CMACHINE_NAME%3E%3E"),
        (b"\x1f\x8b\xff", b"\x1f\x8b\xff"),
    ],
)
def test_user_data(template, expected):
    assert bootstrap.fill_in(template, "m", "a.b") == expected


def test_token_ids_are_valid_and_differ_for_names_that_are_short_or_alike():
    ids = {bootstrap.token_id(machine(str(number))) for number in range(2000)}
    assert len(ids) == 2000
    assert all(re.fullmatch("[a-z0-9]{6}", each) for each in ids)


def merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    old = old if isinstance(old, dict) else {}
    both = old | {key: merged(old.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in both.items() if value is not None}


PAIRS = st.dictionaries(st.sampled_from("abc"), st.sampled_from(["", "1"]))
TAINTS = st.dictionaries(
    st.tuples(st.sampled_from("ab"), st.sampled_from(["NoSchedule", "NoExecute"])), st.just("1")
)


@given(st.lists(st.tuples(PAIRS, PAIRS, TAINTS), min_size=1, max_size=4))
def test_a_node_ends_with_the_last_template_and_all_that_was_its_own(templates):
    own = {"key": "own", "effect": "NoSchedule"}
    node = node_with(metadata={"labels": {"own": "1"}}, spec={"taints": [own]})
    for labels, annotations, taints in templates:
        listed = [{"key": k, "effect": effect, "value": v} for (k, effect), v in taints.items()]
        template = {"labels": labels, "annotations": annotations}
        subject = machine(nodeTemplate={"metadata": template, "spec": {"taints": listed}})
        node = msgspec.convert(merged(to_json(node), node_patch(subject, node)), Node)
        assert node_patch(subject, node) == {}
    assert node.metadata.labels == labels | {"own": "1", names.MACHINE_NAME_LABEL: "m"}
    assert {k: v for k, v in node.metadata.annotations.items() if len(k) == 1} == annotations
    assert {(t.key, t.effect) for t in node.spec.taints} == {("own", "NoSchedule"), *taints}


@pytest.mark.parametrize("record", ['{"metadata":{"creationTimestamp":null},"spec":{}}', "{", "[]"])
def test_upstreams_record_or_a_damaged_one_changes_nothing(record):
    metadata = {
        "labels": {"a": "1", names.MACHINE_NAME_LABEL: "m"},
        "annotations": {
            names.LAST_APPLIED_TEMPLATE: record,
            names.LAST_APPLIED_CAPACITY: record[0],
        },
        "finalizers": [names.NODE_FINALIZER],
    }
    node = node_with(metadata=metadata, capacity={"a.io/b": "1Ki"})
    assert node_patch(machine(), node) == capacity_patch(node, {"a.io/b": 1024}) == {}


@pytest.mark.parametrize(
    ("phase", "status", "on_machine", "on_node", "expected"),
    [
        ("Running", {}, {names.PRESERVE: "now"}, None, {}),
        ("Running", {}, {names.PRESERVE: "now"}, "false", ["false", "false"]),
        ("Running", {}, {names.PRESERVE: "now", names.LAST_NODE_PRESERVE: "now"}, None, [None] * 2),
        ("Running", PRESERVED, {names.PRESERVE: "auto-preserved"}, None, [None]),
        ("Running", EXPIRED, {names.PRESERVE: "now"}, None, [None]),
        ("Failed", EXPIRED, {names.PRESERVE: "auto-preserved"}, None, ["false"]),
    ],
)
def test_whose_wish_counts(phase, status, on_machine, on_node, expected):
    subject = machine(phase=phase, status=status, metadata={"annotations": on_machine})
    node = node_with(metadata={"annotations": {names.PRESERVE: on_node} if on_node else {}})
    patch = wish_patch(subject, node, NOW)
    assert (patch and list(patch["metadata"]["annotations"].values())) == expected


@pytest.mark.parametrize("preserved", [True, False])
def test_a_persons_word_to_the_autoscaler_stays_theirs(preserved):
    node = node_with(metadata={"annotations": {names.SCALE_DOWN_DISABLED: "true"}})
    assert marks_patch(node, preserved=preserved, failed=False) == {}


CANDIDATE = {names.CANDIDATE_FOR_UPDATE: "true"}
SELECTED = CANDIDATE | {names.SELECTED_FOR_UPDATE: "true"}


@pytest.mark.parametrize(
    ("phase", "labels", "minutes", "stage", "next_phase"),
    [
        ("Running", {}, 0, None, None),
        ("Running", CANDIDATE, 0, "CandidateForUpdate", None),
        ("Pending", SELECTED, 0, "CandidateForUpdate", None),
        ("Running", SELECTED | {names.UPDATE_RESULT: "successful"}, 0, "SelectedForUpdate", None),
        ("InPlaceUpdating", SELECTED, 19, "ReadyForUpdate", None),
        ("InPlaceUpdating", SELECTED, 20, "UpdateFailed", "InPlaceUpdateFailed"),
        ("InPlaceUpdateFailed", SELECTED, 99, "UpdateFailed", None),
        ("InPlaceUpdateFailed", CANDIDATE, 99, "CandidateForUpdate", "Running"),
        ("InPlaceUpdateSuccessful", {}, 0, None, "Running"),
    ],
)
def test_a_turn_of_an_in_place_update(phase, labels, minutes, stage, next_phase):
    subject = machine(phase=phase, since=NOW)
    limits, clock = limits_of(subject, MachinesSettings()), Clock(NOW + minutes * MINUTE, NOW)
    turn = update_turn(subject, node_with(metadata={"labels": labels}), limits, clock)
    moved_to = turn.verdict.phase if isinstance(turn.verdict, Move) else None
    assert (turn.stage, moved_to) == (stage, next_phase)


def test_a_node_template_gives_way_while_the_autoscaler_is_held():
    template = {"metadata": {"annotations": {names.SCALE_DOWN_DISABLED: "false"}}}
    subject = machine(nodeTemplate=template)

    def change(annotations):
        patch = node_patch(subject, node_with(metadata={"annotations": annotations}))
        return patch["metadata"]["annotations"].get(names.SCALE_DOWN_DISABLED, "none")

    held = dict.fromkeys((names.SCALE_DOWN_DISABLED, names.SCALE_DOWN_DISABLED_BY_US), "true")
    assert (change(held), change({})) == ("none", "false")


def test_a_node_template_cannot_set_the_marks_that_come_and_go():
    template = {
        "metadata": {
            "labels": {names.SELECTED_FOR_UPDATE: "true"},
            "annotations": {names.TRIGGER_DELETION: "true"},
        },
        "spec": {"taints": [{"key": names.ROLLOUT_TAINT, "effect": "PreferNoSchedule"}]},
    }
    subject = machine(nodeTemplate=template)
    patch = node_patch(subject, node_with())
    assert "spec" not in patch
    assert list(patch["metadata"]["labels"]) == [names.MACHINE_NAME_LABEL]
    assert list(patch["metadata"]["annotations"]) == [names.LAST_APPLIED_TEMPLATE]
    problem = template_problem(subject.spec.node_template)
    for key in (names.SELECTED_FOR_UPDATE, names.TRIGGER_DELETION, names.ROLLOUT_TAINT):
        assert key in problem


def test_a_rollout_marks_no_node_of_another_vm():
    members = [machine(name, providerID=f"aws:///{name}") for name in ("a", "b")]
    nodes = [
        node_with("a", spec={"providerID": "aws:///a"}),
        node_with("b", spec={"providerID": "aws:///z"}),
    ]
    its_set = build(MachineSet, {"metadata": {"name": "set"}})
    pool = Pool(build(MachineDeployment, {"metadata": {"name": "d"}}), [its_set], {"set": members})
    assert list(nodes_of(Snapshot(nodes), pool)) == ["a"]
