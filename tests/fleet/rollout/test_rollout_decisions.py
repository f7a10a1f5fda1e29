"""The decisions, driven by a loop that stands in for the controllers and the agents."""

import math
import random
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from nodesmith.disruption.api import LEDGER_NAME, DisruptionLedger
from nodesmith.disruption.policy.api import NodePolicy
from nodesmith.disruption.policy.rollout import Check, TuningRollout
from nodesmith.disruption.policy.selection import selects
from nodesmith.fleet.rollout import baseline
from nodesmith.fleet.rollout.advance import Facts, advance
from nodesmith.fleet.rollout.api import FORMAT, Progress, RolloutRecord, Stored
from nodesmith.fleet.rollout.checks import Verdict, judge
from nodesmith.fleet.rollout.order import steps
from nodesmith.fleet.rollout.rollouts import Rollouts
from nodesmith.fleet.rollout.stored import store
from nodesmith.kube.core import Node, Taint
from nodesmith.kube.meta import Condition, ObjectMeta
from nodesmith.runtime.pause import HANDS_OFF_LABEL
from nodesmith.tuning.api import DEFAULT_NAMESPACE, Profile, ProfileStatus, Tuned
from nodesmith.tuning.recommend import Release, Tune, recommend
from nodesmith.tuning.revision import revision_of
from nodesmith.tuning.settings import TuningSettings
from tests.support.builders import build, node_body, profile_text, rule, tuned

START = datetime(2026, 1, 1, tzinfo=UTC)
OLD, NEW, BAD = (profile_text(kernel_shmmni=value) for value in (1, 2, 3))


def standings_in(view, stage):
    nodes = (node for node in view.list(Node) if selects(stage.policy, node.metadata.labels))
    return [found for node in nodes if (found := stage.standing(view, node))]


class World:
    """A View that can be changed. A node that is given BAD, or is in `sick`, turns Degraded."""

    def __init__(self, names="abcde", text=OLD, **rules):
        self.objects, self.at, self.sick, self.moves = {}, START, set(), {}
        self.verdict = lambda: Verdict(self.at)
        self.given = []
        for name in names:
            self.join(name)
        self.tune(text)
        self.turn()
        self.stage("p", **rules)
        self.given.clear()

    def get(self, kind, name, namespace=""):
        return self.objects.get((kind, name))

    def list(self, kind, namespace=""):
        return [each for (its, _), each in self.objects.items() if its is kind]

    def unreadable(self, kind, namespace=""):
        return ()

    def serves(self, kind):
        return False

    def put(self, each):
        self.objects[type(each), each.name] = each

    def join(self, name, ready="True", **labels):
        body = node_body(name, {"pool": "db", "name": name} | labels)
        known = self.get(Node, name)
        created = known.metadata.creation_timestamp if known else self.at
        body["metadata"]["creationTimestamp"] = created.isoformat()
        self.put(
            build(Node, body | {"status": {"conditions": [{"type": "Ready", "status": ready}]}})
        )

    def tune(self, text, name="db", label="pool", priority=20):
        self.put(tuned(name, rule(name, priority, label=label), profiles={name: text}))

    def stage(self, name, names=None, **rules):
        spec = {"tuningRollout": {"soak": "2s", "batch": 2} | rules}
        if names:
            among = {"key": "name", "operator": "In", "values": list(names)}
            spec["nodeSelector"] = {"matchExpressions": [among]}
        self.put(build(NodePolicy, {"metadata": {"name": name}, "spec": spec}))
        if not self.get(RolloutRecord, name):
            self.record(name, Progress(format=FORMAT, good=store(self.live), good_since=self.at))

    def record(self, name, progress):
        self.put(RolloutRecord(metadata=ObjectMeta(name=name), spec=progress))

    @property
    def live(self):
        return revision_of(self, TuningSettings(stock=False, stock_folders=()))

    def rollouts(self):
        return Rollouts(self, self.live, DEFAULT_NAMESPACE)

    def turn(self):
        self.at += timedelta(seconds=1)
        for policy in self.list(NodePolicy):
            rollouts = self.rollouts()
            stage = rollouts.stages[policy.name]
            if stage.progress:
                last = self.moves.get(policy.name)
                checked = (last and last.to_check) or (stage.trial.nodes if stage.trial else ())
                standings, awaited = standings_in(self, stage), rollouts.awaited(policy.name)
                facts = Facts(standings, self.at, self.verdict(), checked, awaited)
                self.moves[policy.name] = move = advance(stage, stage.progress, facts)
                self.record(policy.name, move.progress)
        rollouts, changed = self.rollouts(), ""
        for node in self.list(Node):
            decision = rollouts.decide(node, recommend(self, node, rollouts.live))
            profile = self.get(Profile, node.name)
            if isinstance(decision, Tune) and not (profile and profile.spec == decision.spec):
                self.give(node.name, decision.spec)
                changed += node.name
            elif isinstance(decision, Release) and profile:
                del self.objects[Profile, node.name]
                changed += node.name
        if changed:
            self.given.append(changed)

    def give(self, name, spec, *conditions):
        if name in self.sick or spec.profile[0].data == BAD:
            since = START if name in self.sick else self.at
            conditions = (Condition(type="Degraded", status="True", last_transition_time=since),)
        conditions = (*conditions, Condition(type="Applied", status="True"))
        status = ProfileStatus(tuned_profile=spec.config.tuned_profile, conditions=conditions)
        self.put(Profile(metadata=ObjectMeta(name=name), spec=spec, status=status))

    def run(self, until=None, turns=40):
        """Return the phase, and the nodes that were changed at each turn since the last run."""
        for _ in range(turns):
            self.turn()
            if until and until in self.given:
                break
        given, self.given = self.given, []
        return self.moves["p"].phase, given

    def having(self, text):
        return "".join(
            sorted(it.name for it in self.list(Profile) if it.spec.profile[0].data == text)
        )


def test_the_steps_are_those_foretold():
    world = World()
    world.tune(NEW)
    stage = world.rollouts().stages["p"]
    assert steps(stage.rules, standings_in(world, stage)) == [["a"], ["b", "c"], ["d", "e"]]
    assert "waits for its turn" in world.rollouts().waits_for(world.get(Node, "e"))
    assert world.run() == ("Complete", ["a", "bc", "de"])
    assert world.rollouts().waits_for(world.get(Node, "e")) == ""


def test_a_failure_outlasts_unrelated_edits_and_ends_with_a_fix_or_a_revert():
    world = World()
    world.tune(BAD)
    assert world.run() == ("Failed", ["a", "a"])
    world.tune(NEW, "other", "nobody")
    assert world.run() == ("Failed", [])
    world.tune(OLD)
    assert world.run() == ("Complete", [])
    world.tune(BAD)
    world.run()
    world.tune(NEW)
    assert world.run() == ("Complete", ["a", "bc", "de"])


def test_an_edit_midway_starts_again_only_if_the_nodes_feel_it():
    world = World()
    world.tune(NEW)
    world.run(until="bc")
    world.tune(NEW, "other", "nobody")
    assert world.run(until="de")[1] == ["de"]
    world.tune(BAD)
    assert world.run() == ("Failed", ["abcde", "a", "a"])
    assert world.having(OLD) == "abcde"


def test_the_canary_is_affected_and_healthy():
    world = World("abcdef")
    world.sick.add("c")
    world.give("c", world.get(Profile, "c").spec)
    world.join("b", ready="False", few="")
    world.join("d", few="", **{HANDS_OFF_LABEL: "true"})
    for name in "cef":
        world.join(name, few="")
    world.tune(NEW, "few", "few", priority=10)
    assert world.run() == ("Complete", ["e", "f", "c", "bd"])


@pytest.mark.parametrize(("cured", "phase"), [(True, "Complete"), (False, "Failed")])
def test_a_pool_that_is_all_degraded_can_be_fixed(cured, phase):
    world = World(text=BAD)
    world.sick = set() if cured else {"a"}
    world.tune(NEW)
    assert (world.run()[0], world.having(NEW)) == (phase, "abcde" * cured)


def test_a_deleted_tuned_is_staged_and_a_newcomer_gets_the_last_good_revision():
    world = World()
    del world.objects[Tuned, "db"]
    world.run(until="a")
    world.join("z")
    world.turn()
    assert world.having(OLD) == "bcdez"
    assert world.run() == ("Complete", ["z", "bc", "de", "z"])


def test_a_node_that_is_relabelled_midway_gets_the_last_good_revision():
    world = World(soak="1h")
    world.tune(OLD, "few", "few", priority=10)
    world.run()
    world.tune(NEW)
    world.tune(NEW, "few", "few", priority=10)
    world.run(until="a")
    world.join("e", few="")
    world.turn()
    assert (world.get(Profile, "e").spec.config.tuned_profile, world.having(NEW)) == ("few", "a")


def test_tuneds_that_a_node_cannot_be_given_never_become_the_good_revision():
    world = World()
    good = world.get(RolloutRecord, "p").spec.good
    world.tune("not a profile")
    world.join("z")
    assert world.run() == ("Blocked", ["z"])
    assert world.get(RolloutRecord, "p").spec.good == good


@pytest.mark.parametrize(("is_managed", "phase"), [(True, "Progressing"), (False, "Failed")])
def test_not_ready_is_a_failure_unless_the_node_has_a_permit(is_managed, phase):
    world = World()
    world.tune(NEW)
    world.run(until="a")
    world.join("a", ready="False")
    if is_managed:
        permit = {"node": "a", "nodeUID": "", "holder": "tuning", "since": START.isoformat()}
        body = {"metadata": {"name": LEDGER_NAME}, "spec": {"permits": [permit]}}
        world.put(build(DisruptionLedger, body))
    assert (world.run()[0], world.having(NEW)) == (phase, "a" * is_managed)


def test_a_deferred_canary_is_waited_for():
    world = World()
    world.tune(NEW)
    world.run(until="a")
    applied = Condition(type="Applied", status="False", reason="Deferred")
    degraded = Condition(type="Degraded", status="True", reason="TunedDeferredUpdate")
    world.give("a", world.get(Profile, "a").spec, applied, degraded)
    assert world.run() == ("Progressing", [])
    assert "a reboot of a" in world.moves["p"].message


def test_doubt_holds_and_a_check_that_failed_before_blames_nobody():
    world = World(checks=[{"name": "up", "query": "up", "min": 1}])
    world.verdict = lambda: Verdict(world.at, failure="down")
    world.tune(NEW)
    assert world.run(turns=3) == ("Blocked", [])
    world.verdict = lambda: Verdict(world.at)
    world.run(until="a")
    world.verdict = lambda: Verdict(world.at, doubt="no answer")
    assert world.run() == ("Blocked", [])
    world.verdict = lambda: Verdict(world.at, failure="down")
    assert world.run() == ("Failed", ["a"])


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("text", [NEW, BAD])
def test_overlapping_policies_all_hold_and_never_deadlock(seed, text):
    chance, world = random.Random(seed), World("abcdefg", batch=3)
    members = {name: chance.sample("abcdefg", 4) for name in "qr"}
    for name, names in members.items():
        world.stage(name, names, batch=1, soak=f"{chance.randrange(3)}s")
    world.tune(text)
    phase, given = world.run(turns=90 if text == NEW else 15)
    if text == NEW:
        assert (phase, world.having(NEW)) == ("Complete", "abcdefg")
        assert all(len(set(step) & set(names)) <= 1 for step in given for names in members.values())
    else:
        assert (phase, given) == ("Failed", ["a", "a"])


@pytest.mark.parametrize("change", [{"format": 2}, {"good": Stored(id="x", tuneds="AAAA")}])
def test_an_unreadable_record_holds_the_nodes(change):
    world = World()
    world.record("p", replace(world.get(RolloutRecord, "p").spec, **change))
    world.tune(NEW)
    world.turn()
    assert world.having(OLD) == "abcde"
    assert "cannot be read" in world.rollouts().waits_for(world.get(Node, "a"))


@pytest.mark.parametrize(
    ("edit", "is_found"),
    [
        (lambda world: None, True),
        (lambda world: world.tune(BAD), True),
        (lambda world: world.tune(BAD, "newer", priority=10), True),
        (lambda world: world.objects.pop((Tuned, "db")), False),
    ],
)
def test_the_first_good_revision_is_what_the_nodes_have(edit, is_found):
    world = World()
    before, nodes = store(world.live).id, world.list(Node)
    edit(world)
    fitting = (
        store(each).id
        for each in baseline.candidates(world, nodes, world.live, DEFAULT_NAMESPACE)
        if all(baseline.explains(world, node, each, DEFAULT_NAMESPACE) for node in nodes)
    )
    assert next(fitting, None) == (before if is_found else None)


@pytest.mark.parametrize(
    ("text", "outcome"), [(NEW, ("Complete", ["a", "bc", "de"])), (BAD, ("Failed", ["a"]))]
)
def test_without_a_good_revision_a_change_is_still_staged(text, outcome):
    world = World()
    world.record("p", Progress(format=FORMAT))
    world.tune(text)
    assert world.run() == outcome


@pytest.mark.parametrize(
    ("values", "fails", "doubts"),
    [
        ([0, 1], False, False),
        ([0, 2], True, False),
        ([-1], True, False),
        ([math.inf], True, False),
        ([], False, True),
        ([0, math.nan], False, True),
        ([2, math.nan], True, False),
    ],
)
def test_judging_a_check(values, fails, doubts):
    verdict = judge(Check(name="c", query="q", min=0, max=1), values, START)
    assert (bool(verdict.failure), bool(verdict.doubt)) == (fails, doubts)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"canary": 0}, "canary: use a count from 1 to 100"),
        ({"batch": "0%"}, "batch: use a count"),
        ({"soak": "5"}, "soak: '5' is not a duration"),
        ({"soak": "-1s"}, "soak: it cannot be negative"),
        ({"checks": (Check(name="c", query="q"),)}, "checks[0]: give min, max or both"),
        ({"checks": (Check(name="c", query="q", min=2, max=1),)}, "min is above max"),
    ],
)
def test_problems_name_the_field(fields, problem):
    [found] = TuningRollout(**fields).problems()
    assert problem in found


@pytest.mark.parametrize("taint", ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"])
def test_a_canary_that_an_autoscaler_removes_fails_nothing_and_proves_nothing(taint):
    world = World()
    world.tune(NEW)
    world.run(until="a")
    world.join("a", ready="False")
    node = world.get(Node, "a")
    taints = (Taint(key=taint, effect="NoSchedule"),)
    world.put(replace(node, spec=replace(node.spec, taints=taints)))
    assert world.run() == ("Complete", ["b", "cd", "e"])


@pytest.mark.parametrize("ill", ["Degraded", "NotReady"])
def test_without_a_good_revision_an_earlier_steps_node_still_stops_the_rollout(ill):
    world = World()
    world.record("p", Progress(format=FORMAT))
    world.tune(NEW)
    world.run(until="bc")
    if ill == "Degraded":
        degraded = Condition(type="Degraded", status="True", last_transition_time=world.at)
        world.give("a", world.get(Profile, "a").spec, degraded)
    else:
        node = world.get(Node, "a")
        down = replace(node.status.conditions[0], status="Unknown", last_transition_time=world.at)
        world.put(replace(node, status=replace(node.status, conditions=(down,))))
    assert world.run() == ("Failed", [])
