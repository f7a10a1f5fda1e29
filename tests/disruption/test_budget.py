"""The decision on a permit under NodePolicies."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from nodesmith.disruption.api import MAX_PERMITS, MAX_WAITING
from nodesmith.disruption.askers import Askers
from nodesmith.disruption.census import Census, census_of
from nodesmith.disruption.cordon import CORDONED_BY
from nodesmith.disruption.line import MAX_PER_LANE, PATIENCE
from nodesmith.disruption.permits import (
    Standing,
    call,
    end,
    grant,
    refusal,
    request_for,
    standing_of,
    withdraw,
)
from nodesmith.disruption.policy.api import NodePolicy
from nodesmith.kube.core import Node
from nodesmith.kube.snapshot import Snapshot
from nodesmith.runtime.pause import HANDS_OFF_LABEL
from tests.support.builders import build

AT = datetime(2026, 1, 1, 12, tzinfo=UTC)
NIGHTS = [{"schedule": "0 22 * * *", "duration": "4h"}]
DELETION = {"self_limited": True, "take_over": True}
FULL = "waiting for room"


def node(name, groups="p", *, ready=True, cordon=None, configs=()):
    annotations = {CORDONED_BY: cordon} if cordon else {}
    for which, config in zip(("current", "desired"), configs, strict=False):
        annotations[f"machineconfiguration.openshift.io/{which}Config"] = config
    labels = dict.fromkeys(groups, "yes")
    body = {
        "metadata": {"name": name, "uid": name, "labels": labels, "annotations": annotations},
        "spec": {"unschedulable": cordon is not None},
        "status": {"conditions": [{"type": "Ready", "status": str(ready)}]},
    }
    return build(Node, body)


def policy(name="p", limit=1, selector=None, **budget):
    spec = {
        "nodeSelector": selector or {"matchLabels": {name: "yes"}},
        "disruption": None if limit is None else {"maxUnavailable": limit, **budget},
    }
    return build(NodePolicy, {"metadata": {"name": name}, "spec": spec})


class Fleet:
    def __init__(self, policies, nodes):
        self.nodes = {each.name: each for each in nodes}
        self.standing, self.at = Standing({}, census=Census(policies, nodes)), AT

    def ask(self, name, holder="me", **options):
        request = request_for(self.nodes[name], holder, **options)
        self.standing, why_not = grant(self.standing, request, self.at)
        return why_not

    def release(self, name, holder="me"):
        self.standing = end(withdraw(self.standing, name, holder), name, holder=holder)

    def change(self, new):
        self.nodes[new.name] = new
        self.standing.census.note(new.name, new)

    def wait(self, span):
        self.standing = call(self.standing, self.at)
        self.at += span
        self.standing = call(self.standing, self.at)

    @property
    def waiting(self):
        return [each.node for each in self.standing.waiting]


A, B, C = node("a"), node("b"), node("c")
SICK_A, SICK_B = node("a", ready=False), node("b", ready=False)
BAD_SELECTOR = {"matchExpressions": [{"key": "x", "operator": "Is"}]}


@pytest.mark.parametrize(
    ("policies", "nodes", "held", "options", "why_not"),
    [
        ([policy()], [A, B], "", {}, ""),
        ([policy()], [A, B], "b", {}, FULL),
        ([policy()], [A, B], "b", DELETION, FULL),
        ([policy(limit=2)], [A, B], "b", {}, ""),
        ([policy(limit="34%")], [A, B, C], "b", {}, ""),
        ([policy(limit="33%")], [A, B, C], "b", {}, FULL),
        ([policy(limit=0)], [A], "", DELETION, "maxUnavailable is 0"),
        # What counts, and only once.
        ([policy()], [A, SICK_B], "", {}, FULL),
        ([policy()], [A, node("b", cordon="")], "", {}, FULL),
        ([policy()], [A, node("b", configs=("old", "new"))], "", {}, FULL),
        ([policy()], [A, node("b", configs=("new", "new"))], "", {}, ""),
        ([policy(limit=2)], [A, node("b", configs=("old", "new"), cordon="")], "", {}, ""),
        ([policy(limit=2)], [A, node("b", ready=False, cordon="")], "b", {}, ""),
        ([policy()], [A, node("b", "", ready=False)], "b", {}, ""),
        # Nodes that are out already go in turn.
        ([policy()], [node("a", cordon=""), node("b", cordon="")], "", DELETION, ""),
        ([policy()], [node("a", cordon=""), node("b", cordon="")], "b", DELETION, FULL),
        # Nothing holds up a repair, or work that has begun.
        ([policy(limit=0, windows=NIGHTS)], [SICK_A, B], "b", DELETION, ""),
        ([policy(limit="x")], [A, SICK_B], "", DELETION | {"is_repair": True}, ""),
        ([policy(windows=NIGHTS)], [node("a", cordon="me"), B], "b", {}, ""),
        ([policy(windows=NIGHTS)], [SICK_A], "", {}, "opens at 2026-01-01 22:00 UTC"),
        ([policy(windows=NIGHTS, timeZone="Pacific/Auckland")], [A], "", {}, ""),
        # Every policy holds.
        ([policy(limit=5), policy("q")], [node("a", "pq"), node("b", "q")], "b", {}, "p, q"),
        ([policy(), policy("q", windows=NIGHTS)], [node("a", "pq")], "", {}, "of NodePolicy q"),
        ([policy(limit="x")], [A], "", DELETION, "corrected: spec.disruption.maxUnavailable"),
        ([policy("q", selector=BAD_SELECTOR)], [A], "", {}, "corrected: spec.nodeSelector"),
        # Without a budget of its own, a node is treated as if there were no policies.
        ([policy("q", 0)], [A, SICK_B], "", {}, ""),
        ([policy("q", 0)], [A, B], "b", {}, "one at a time"),
        ([policy(limit=None)], [A, B], "b", DELETION, ""),
    ],
)
def test_who_is_granted(policies, nodes, held, options, why_not):
    fleet = Fleet(policies, nodes)
    for name in held:
        assert fleet.ask(name, "other", **DELETION, is_repair=True) == ""
    previewed = refusal(fleet.standing, request_for(nodes[0], "me", **options), AT)
    answer = fleet.ask("a", **options)
    assert answer == previewed
    assert (why_not in answer) if why_not else not answer
    assert ("a" in fleet.standing.permits) == (not why_not)


def test_a_snapshot_is_judged_alike():
    standing = standing_of(Snapshot([policy(), A, SICK_B]))
    assert FULL in refusal(standing, request_for(A, "me", **DELETION), AT)
    assert not census_of(Snapshot([A])).has_budgets


def test_doubt_grants_only_repairs():
    standing = Standing({}, census=Census(doubt="unknown"))
    assert refusal(standing, request_for(A, "me", **DELETION), AT) == "unknown"
    assert refusal(standing, request_for(SICK_A, "me", **DELETION), AT) == ""
    uncounted = Standing({}, census=Census([policy()], [B]))
    assert "not been counted" in refusal(uncounted, request_for(A, "me"), AT)


def test_a_permit_outlasts_its_window():
    fleet = Fleet([policy(limit=2, windows=NIGHTS)], [A, B])
    fleet.at += timedelta(hours=13)
    assert fleet.ask("a") == ""
    fleet.at += timedelta(hours=2)
    assert (fleet.ask("a"), "window" in fleet.ask("b")) == ("", True)
    assert fleet.ask("a", "Machine/a", **DELETION) == ""


def test_a_node_that_is_out_of_our_hands_has_no_place_in_the_line():
    fleet = Fleet([policy()], [A, B])
    assert (fleet.ask("a"), FULL in fleet.ask("b")) == ("", True)
    for name in "ab":
        fleet.change(node(name, ["p", HANDS_OFF_LABEL], ready=False))
        assert HANDS_OFF_LABEL in fleet.ask(name, **DELETION)
    assert (list(fleet.standing.permits), fleet.waiting) == (["a"], [])


@pytest.mark.parametrize("has_died", [False, True])
def test_a_turn_is_kept_until_it_is_given_up_or_let_pass(has_died):
    fleet = Fleet([policy()], [A, B, C])
    assert [bool(fleet.ask(*each)) for each in ("ax", "by", "cx")] == [False, True, True]
    fleet.wait(timedelta(days=9))
    fleet.release("a", "x")
    fleet.wait(PATIENCE - timedelta(seconds=1))
    assert (FULL in fleet.ask("c", "x"), fleet.waiting) == (True, ["b", "c"])
    if has_died:
        fleet.wait(timedelta(seconds=1))
    else:
        fleet.release("b", "y")
    assert (fleet.ask("c", "x"), fleet.waiting) == ("", [])


@pytest.mark.parametrize("other", [policy("q", windows=NIGHTS), policy("q"), policy("q", "x")])
def test_no_room_is_kept_for_one_who_could_not_use_it(other):
    fleet = Fleet([policy(), other], [node("a", "pq"), B, node("c", "q", ready=False)])
    assert fleet.ask("a", "x")
    assert fleet.ask("b", "y") == ""


def test_the_ledger_stays_small_and_has_room_for_each_area():
    nodes = [node(f"n{n}") for n in range(400)]
    fleet = Fleet([policy(limit="100%")], nodes)
    answers = [fleet.ask(each.name, f"Machine/{each.name}", **DELETION) for each in nodes[:200]]
    assert (answers.count(""), len(fleet.waiting)) == (MAX_PERMITS, MAX_PER_LANE)
    for n, each in enumerate(nodes[200:]):
        fleet.ask(each.name, f"area{n}")
    assert len(fleet.waiting) == MAX_WAITING


def test_of_a_crowd_one_is_woken_for_each_turn():
    nodes = [node(f"n{n}") for n in range(500)]
    fleet, askers, asks = Fleet([policy()], nodes), Askers(), []

    def ask(name):
        request = request_for(fleet.nodes[name], f"Machine/{name}", **DELETION)
        lane, why_not = fleet.standing.lane(request), fleet.ask(name, request.holder, **DELETION)
        askers.note(request, why_not, lane if why_not else None)
        asks.append(name)

    for each in nodes:
        ask(each.name)
    served = []
    while fleet.standing.permits:
        [name] = fleet.standing.permits
        served.append(name)
        askers.forget(name, f"Machine/{name}")
        fleet.release(name, f"Machine/{name}")
        while woken := askers.outdated(fleet.standing, AT):
            for each in woken:
                ask(each)
    assert sorted(served) == sorted(fleet.nodes)
    assert len(asks) <= 3 * len(nodes)


def random_fleet(rng):
    limits = {name: rng.choice([1, 1, 2, 3, "20%", "50%"]) for name in "pqr"}
    groups = [rng.sample("pqr", rng.randint(1, 3)) for _ in range(12)]
    nodes = [node(f"n{n}", its) for n, its in enumerate(groups)]
    return Fleet([policy(name, limit) for name, limit in limits.items()], nodes), limits


def members(fleet, group):
    return {name for name, each in fleet.nodes.items() if group in each.metadata.labels}


def is_sick(node):
    return node.status.conditions[0].status != "True"


def out(fleet, group):
    absent = {
        name for name, each in fleet.nodes.items() if each.spec.unschedulable or is_sick(each)
    }
    return members(fleet, group) & (absent | fleet.standing.permits.keys())


def as_count(limit, size):
    if isinstance(limit, int):
        return limit
    return next(n for n in range(99) if 100 * n >= int(limit[:-1]) * size)


@pytest.mark.parametrize("seed", range(25))
def test_no_grant_takes_a_policy_beyond_its_budget(seed):
    rng = random.Random(seed)
    (fleet, limits), grants = random_fleet(rng), 0
    for _ in range(200):
        name, holder, luck = rng.choice(list(fleet.nodes)), rng.choice("xyz"), rng.random()
        if luck < 0.15:
            ready, cordon = rng.random() > 0.2, rng.choice([None] * 4 + [""])
            fleet.change(
                node(name, rng.sample("pqr", rng.randint(1, 3)), ready=ready, cordon=cordon)
            )
        elif luck < 0.3:
            fleet.wait(timedelta(seconds=rng.randint(1, 90)))
        elif luck < 0.5:
            for permit in list(fleet.standing.permits.values())[:1]:
                fleet.release(permit.node, permit.holder)
        else:
            before = {each: out(fleet, each) for each in limits}
            was_held = name in fleet.standing.permits
            why_not = fleet.ask(name, holder, **(DELETION if holder == "x" else {}))
            if holder == "x" and is_sick(fleet.nodes[name]):
                assert why_not == ""
            elif not (why_not or was_held):
                grants += 1
                for group in fleet.nodes[name].metadata.labels:
                    limit = as_count(limits[group], len(members(fleet, group)))
                    assert len(out(fleet, group)) <= limit or out(fleet, group) == before[group]
                    assert len(members(fleet, group) & fleet.standing.permits.keys()) <= limit
    assert grants
    groups = fleet.standing.census.groups
    assert Census([each.policy for each in groups.values()], fleet.nodes.values()).groups == groups


@pytest.mark.parametrize("seed", range(25))
def test_every_area_is_served_however_eager_the_others_are(seed):
    """Each wants its nodes again and again. The last is slow to ask, and one more has died."""
    rng = random.Random(seed)
    (fleet, _), areas = random_fleet(rng), "wxyz"
    wanted = {name: areas[n % 4] for n, name in enumerate(fleet.nodes)}
    served, longest_wait, last = Counter(), 0, dict.fromkeys(areas, 0)
    for turn in range(150):
        for name, area in wanted.items():
            if area != "z" or turn % 3 == 0:
                is_new = name not in fleet.standing.permits
                if not fleet.ask(name, area) and is_new:
                    served[area] += 1
                    last[area] = turn
        if turn == 0:
            fleet.change(node("gone", "pqr"))
            assert fleet.ask("gone", "dead")
        longest_wait = max(longest_wait, turn - min(last.values()))
        for permit in list(fleet.standing.permits.values())[:1]:
            fleet.release(permit.node, permit.holder)
        fleet.wait(timedelta(seconds=10))
    assert served.keys() == set(areas)
    assert "gone" not in fleet.waiting
    # At worst all twelve go first, the slow ones take three rounds, and the dead one seven.
    assert longest_wait <= 12 + 3 * 2 + 7
