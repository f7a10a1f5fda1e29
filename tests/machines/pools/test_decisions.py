import pytest
from msgspec.structs import replace

from nodesmith.kube.manifests import read_manifests
from nodesmith.machines import names
from nodesmith.machines.api import MachineDeployment, MachineSet
from nodesmith.machines.pools import freeze, templates
from nodesmith.machines.pools.limits import limits_of
from nodesmith.machines.pools.members import availability, scale_down_order
from nodesmith.machines.pools.pool import Pool
from nodesmith.machines.pools.progress import progressing
from nodesmith.machines.pools.replicas import roster_of
from nodesmith.machines.pools.revisions import rollback
from nodesmith.machines.pools.rollout import next_step
from nodesmith.machines.pools.status import deployment_counts
from nodesmith.machines.pools.validation import problems_of
from tests.machines.pools.builders import at, deployment, machine, machine_set, pool
from tests.machines.pools.rig import rolling, template
from tests.support.samples import samples_of

IS_RUNNING = availability(0, at(0))
KEPT = {names.PRESERVE: "when-failed"}
CHOSEN = {names.PRIORITY: "1"}


def machines(letters):
    """Running, Pending, Terminating, Kept after failing, or running and Chosen to go first."""
    kinds = {
        "R": {},
        "P": {"phase": "Pending"},
        "T": {"deleted": 0},
        "K": {"phase": "Failed", "annotations": KEPT},
        "C": {"annotations": CHOSEN},
    }
    return [machine(f"{letter}{n}", **kinds[letter]) for n, letter in enumerate(letters)]


@pytest.mark.parametrize(
    ("replicas", "strategy", "surge", "unavailable"),
    [
        (10, {}, 1, 0),
        (10, rolling("25%", "25%"), 3, 2),
        (10, rolling(0, 0), 0, 1),
        (3, rolling("0%", "10%"), 0, 1),
        (3, rolling(1, 7), 1, 3),
        (0, rolling(0, 0), 0, 0),
        (10, {"type": "Recreate", **rolling(5, 5)}, 0, 0),
        (10, {"type": "InPlaceUpdate"}, 0, 1),
    ],
)
def test_limits(replicas, strategy, surge, unavailable):
    limits = limits_of(deployment(replicas, strategy=strategy).spec)
    assert (limits.surge, limits.unavailable) == (surge, unavailable)


@pytest.mark.parametrize(
    ("replicas", "limits", "old", "new", "sizes"),
    [
        pytest.param(3, (1, 0), "RRR", "", (3, 1), id="surge first"),
        pytest.param(3, (1, 0), "RRR", "P", (3, 1), id="wait for the new one"),
        pytest.param(3, (1, 0), "RRR", "R", (2, 1), id="then shrink"),
        pytest.param(3, (1, 0), "RRT", "R", (2, 1), id="terminating counts against surge"),
        pytest.param(3, (0, 1), "RRR", "", (2, 0), id="no surge"),
        pytest.param(3, (1, 1), "RPP", "R", (1, 1), id="unavailable ones go first"),
        pytest.param(3, (1, 0), "RPP", "P", (3, 1), id="but only as new ones arrive"),
        pytest.param(3, (1, 0), "RRK", "R", (2, 1), id="an old preserved failure lowers the floor"),
        pytest.param(3, (1, 0), "RRR", "K", (3, 1), id="a new one does not"),
        pytest.param(8, (1, 0), "RRR", "P", (3, 6), id="growth goes to the new set"),
        pytest.param(5, (1, 0), "RRRRRRRR", "RRRR", (4, 2), id="shrinkage is proportional"),
        pytest.param(5, (1, 0), "RRRRRRRR", "PPPP", (5, 1), id="down to the floor"),
        pytest.param(4, (1, 0), "RRRR", "RC", (4, 1), id="the autoscaler's choice goes first"),
        pytest.param(0, (1, 0), "RRR", "P", (0, 0), id="to zero"),
    ],
)
def test_the_next_step_of_a_rolling_update(replicas, limits, old, new, sizes):
    owner = deployment(replicas, strategy=rolling(*limits))
    step = next_step(pool(owner, v1=machines(old), v2=machines(new)), IS_RUNNING)
    assert tuple(step.sizes.values()) == sizes


def test_an_unavailable_machine_is_deleted_by_name_if_its_set_would_take_a_needed_one():
    step = next_step(pool(deployment(2), v1=machines("CP"), v2=machines("R")), IS_RUNNING)
    assert ([it.name for it in step.discards], step.sizes["v1"]) == (["P1"], 1)


def test_the_caller_says_what_is_available():
    subject = pool(deployment(1), v1=[machine("old")], v2=[machine("new")])
    assert next_step(subject, IS_RUNNING).sizes["v1"] == 0
    assert next_step(subject, lambda it: it.name == "old").sizes["v1"] == 1


def test_a_set_that_is_rolled_back_to_does_not_replace_the_machines_that_left_it():
    barred = machine_set("v1", 3)
    labels = {names.SCALE_UP_DISABLED: "true"}
    barred = replace(barred, metadata=replace(barred.metadata, labels=labels))
    moved = machine("moved")
    moved = replace(moved, metadata=replace(moved.metadata, labels={names.UPDATE_RESULT: "a"}))
    owner = deployment(3, "v1", strategy={"type": "InPlaceUpdate"})
    subject = Pool(owner, [barred, machine_set("v2")], {"v1": machines("RR"), "v2": [moved]})
    assert next_step(subject, IS_RUNNING).sizes == {"v1": 2, "v2": 1}
    assert [it.name for it in subject.writing_order] == ["v2", "v1"]


def test_a_mistyped_count_is_undone_in_one_step():
    sets = [machine_set("v1", 2**31 - 1), machine_set("v2", 1)]
    step = next_step(Pool(deployment(2), sets, {"v1": machines("RR"), "v2": []}), IS_RUNNING)
    assert step.sizes == {"v1": 3, "v2": 0}


def test_scale_down_order():
    def marked(seconds):
        return CHOSEN | {names.MARKED_FOR_DELETION: at(seconds).isoformat()}

    order = [
        machine("negative", annotations={names.PRIORITY: "-1"}),
        machine("marked-early", annotations=marked(1)),
        machine("marked-late", "Failed", annotations=marked(2)),
        machine("chosen", annotations=CHOSEN),
        *(machine(it, it) for it in ("Failed", "CrashLoopBackOff", "Unknown", "Pending")),
        machine("Available", "Available"),
        machine("old", born=-1),
        machine("a", annotations={names.PRIORITY: "\N{SUPERSCRIPT TWO}"}),
        machine("b"),
        machine("valued", "Failed", annotations={names.PRIORITY: "9"}),
        machine("preserved", "Failed", annotations=KEPT | CHOSEN),
    ]
    assert scale_down_order(reversed(order)) == order


@pytest.mark.parametrize(("scaled", "goes"), [(None, False), (9, False), (10, True), (11, True)])
def test_a_marked_machine_goes_once_the_autoscaler_has_lowered_the_count(scaled, goes):
    marked = machine("a", annotations=CHOSEN | {names.MARKED_FOR_DELETION: at(10).isoformat()})
    annotations = {names.LAST_SCALED: at(scaled).isoformat()} if scaled else {}
    roster = roster_of(machine_set(replicas=1, annotations=annotations), [marked])
    assert roster.unwanted == [marked] * goes


@pytest.mark.parametrize(
    ("other", "rolls"),
    [
        (template(labels={"pool": "a", names.TEMPLATE_HASH_LABEL: "1"}), False),
        (template(drainTimeout="1m", nodeConditions="", disableHealthTimeout=True), False),
        (template(nodeTemplate={"metadata": {"labels": {"a": "b"}}}), False),
        (template(**{"class": {"kind": "AWSMachineClass", "name": "v1", "namespace": "a"}}), False),
        (template("v2"), True),
        (template(labels={"pool": "a", "more": "b"}), True),
        (template() | {"metadata": {"labels": {"pool": "a"}, "annotations": {"a": "b"}}}, True),
    ],
)
def test_which_changes_need_a_new_set(other, rolls):
    assert (pool(deployment(template=other), v1=[]).new is None) == rolls


def test_long_names_are_cut_to_fit():
    owner = deployment()
    owner = replace(owner, metadata=replace(owner.metadata, name="a" * 246 + ".bcdefg"))
    assert templates.set_name(owner, 0)[:-5] == "a" * 246 + "-"
    assert len(templates.machine_name(machine_set("a" * 100), "bcdfg")) == 63


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"minReadySeconds": -1}, "minReadySeconds"),
        ({"progressDeadlineSeconds": 2**62}, "progressDeadlineSeconds"),
        ({"selector": {}}, "selector"),
        ({"selector": {"matchLabels": {"pool": "b"}}}, "selector"),
        ({"selector": {"matchExpressions": [{"key": "a", "operator": "Is"}]}}, "selector"),
        (
            {"selector": {"matchExpressions": [{"key": "node", "operator": "DoesNotExist"}]}},
            "selector",
        ),
        ({"strategy": {"type": "Rolling"}}, "strategy.type"),
        ({"strategy": rolling(-1, 0)}, "strategy.rollingUpdate.maxSurge"),
        ({"strategy": rolling(1, "1")}, "strategy.rollingUpdate.maxUnavailable"),
        (
            {"strategy": {"type": "InPlaceUpdate", "inPlaceUpdate": {"orchestrationType": "x"}}},
            "strategy.inPlaceUpdate.orchestrationType",
        ),
        ({"template": template("")}, "template.spec.class.name"),
        ({"template": template(providerID="vm")}, "template.spec.providerID"),
        ({"template": template(drainTimeout="2 hours")}, "template.spec.drainTimeout"),
        ({"template": template(labels={"pool": "a", "a b": "c"})}, "template.metadata.labels"),
        ({"template": template(labels={"pool": "a", "node": "n"})}, "template.metadata.labels"),
        (
            {"template": template(nodeTemplate={"spec": {"taints": [{"key": "a", "effect": ""}]}})},
            "template.spec.nodeTemplate.spec.taints[0].effect",
        ),
    ],
)
def test_a_problem_names_its_field(spec, field):
    (problem,) = problems_of(deployment(**spec))
    assert problem.startswith(f"spec.{field}: ")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("machine-deployment", MachineDeployment),
        ("ci-aws-md", MachineDeployment),
        ("ci-aws-md-scale-up", MachineDeployment),
        ("machine-set", MachineSet),
    ],
)
def test_the_samples_are_valid(name, kind):
    (manifest,) = read_manifests([str(samples_of("machines") / "manifests" / f"{name}.yaml")])
    assert problems_of(manifest.decode(kind)) == []


@pytest.mark.parametrize(
    ("revision", "reason"),
    [
        (0, "DeploymentRollback"),
        (3, "DeploymentRollback"),
        (5, "DeploymentRollbackTemplateUnchanged"),
        (4, "DeploymentRollbackRevisionNotFound"),
    ],
)
def test_rollback(revision, reason):
    sets = [
        machine_set(it, annotations={names.REVISION: n}) for it, n in (("v1", "3"), ("v2", "5"))
    ]
    outcome = rollback(Pool(deployment(), sets, {}), revision)
    assert (outcome.reason, outcome.patch["spec"]["rollbackTo"]) == (reason, None)
    assert ("template" in outcome.patch["spec"]) == (reason == "DeploymentRollback")


@pytest.mark.parametrize(
    ("was", "old", "new", "seconds", "reason"),
    [
        (None, "R", "P", 0, "FoundNewMachineSet"),
        ("NewMachineSetCreated", "R", "P", 59, "NewMachineSetCreated"),
        ("NewMachineSetCreated", "R", "P", 60, "ProgressDeadlineExceeded"),
        ("ProgressDeadlineExceeded", "R", "R", 99, "MachineSetUpdated"),
        ("MachineSetUpdated", "T", "R", 0, "MachineSetUpdated"),
        ("MachineSetUpdated", "", "R", 99, "NewMachineSetAvailable"),
        ("NewMachineSetAvailable", "", "P", 99, "NewMachineSetAvailable"),
        ("DeploymentPaused", "R", "P", 99, "DeploymentResumed"),
    ],
)
def test_progress(was, old, new, seconds, reason):
    entry = {"type": "Progressing", "status": "True", "reason": was, "lastUpdateTime": at(0)}
    status = {"replicas": 2, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}
    status["conditions"] = [entry] if was else []
    owner = deployment(1, status=status, progressDeadlineSeconds=60)
    subject = pool(owner, v1=machines(old), v2=machines(new))
    counts = deployment_counts(subject, IS_RUNNING)
    assert progressing(subject, counts, at(seconds)).reason == reason


@pytest.mark.parametrize(
    ("owner", "threshold"),
    [
        (None, 10),
        (deployment(4, strategy=rolling("50%", 0)), 8),
        (deployment(4, strategy={"type": "Recreate"}), 6),
        (deployment(1), 7),
    ],
)
def test_the_threshold_of_a_freeze(owner, threshold):
    assert freeze.threshold_of(machine_set(replicas=4), owner, 2) == threshold


@pytest.mark.parametrize(("observed", "freezes"), [(1, True), (0, False)])
def test_machines_that_somebody_else_adds_freeze_a_settled_set(observed, freezes):
    subject = machine_set(replicas=1, status={"replicas": 1, "observedGeneration": observed})
    assert freeze.overshoots(subject, machines("RRRR"), machines("RTTT"), 4) == freezes


def test_machines_made_and_dropped_in_one_second_are_no_replacements():
    subject = machine_set(replicas=2, status={"replicas": 8, "observedGeneration": 1})
    dropped = [machine(f"m{n}", born=n % 2, deleted=1) for n in range(7)]
    before = [machine("kept"), *dropped]
    assert not freeze.overshoots(subject, before, [*before, machine("new", born=1)], 5)
