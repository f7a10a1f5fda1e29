"""Plans for random clusters, judged by a verifier that shares nothing with the planner."""

import itertools
import random
import weakref

import pytest

from benchmarks.packing import large_cluster, spread_trace
from nodesmith.optimize.consolidation import Options, evacuation, ordering, plan, planning, search
from nodesmith.runtime.interpreter import without_collections
from tests.support import packing
from tests.support.packing import node, pod, view_of
from tests.support.plan_verifier import World, amounts, requests, verify
from tests.support.samples import samples_of


def random_cluster(seed, often):
    chance = random.Random(seed)
    nodes = [packing.random_node(chance, f"n{number}") for number in range(chance.randint(6, 10))]
    world = World(nodes)
    for app in (*packing.APPS, *"efgh"):
        spec = packing.random_spec(chance, app, often)
        owner = chance.choices(("ReplicaSet", "StatefulSet", "DaemonSet", None), (25, 5, 2, 1))[0]
        for number in range(chance.randint(1, 3)):
            new = pod(f"{app}-{number}", "", app=app, owner=owner, **spec)
            if hosts := [name for name in world.nodes if not any(world.objections(new, name))]:
                new["spec"]["nodeName"] = chance.choice(hosts)
                world.pods[f"{app}-{number}"] = new
    return [*nodes, *world.pods.values()]


def without_nodes(objects, names):
    return [
        each
        for each in objects
        if each["metadata"]["name"] not in names
        and each.get("spec", {}).get("nodeName") not in names
    ]


@pytest.mark.parametrize("rearrange", [True, False])
@pytest.mark.parametrize("often", [0, 0.1, 0.3])
def test_plans_are_sound_repeatable_and_final(often, rearrange):
    options, moved = Options(rearrange=rearrange), 0
    for seed in range(15):
        objects = random_cluster(seed, often)
        found = plan(view_of(objects), options)
        result = verify(objects, found)
        moved += len(found.moves)
        assert all(map(found.why_kept, found.kept_nodes))
        assert not any(map(found.why_kept, found.freed_nodes))
        assert rearrange or {move.source for move in found.moves} <= {*found.freed_nodes}
        assert plan(view_of(objects[::-1]), options).moves == found.moves, seed
        again = plan(view_of(result), options)
        assert (again.moves, again.freed_nodes) == ((), found.freed_nodes), seed
        if not often:
            smaller = plan(view_of(without_nodes(result, found.freed_nodes)), options)
            assert (smaller.moves, smaller.freed_nodes) == ((), ()), seed
    assert moved > 20


def test_a_plans_memory_is_freed_without_a_collection(monkeypatch):
    layouts, consolidate = weakref.WeakSet(), planning.consolidate

    def noting(layout, **options):
        layouts.add(layout)
        return consolidate(layout, **options)

    monkeypatch.setattr(planning, "consolidate", noting)
    with without_collections():
        plans = [plan(view_of(random_cluster(seed, 0.1))) for seed in range(3)]
        assert len(layouts) == 3
        plans.clear()
        assert not layouts


def test_a_goal_that_no_order_reaches_leaves_the_next_attempt_sound(monkeypatch):
    ways = []

    def find_order(layout, origin, goal):
        ways.append(ordering.find_order(layout, origin, goal))
        for load, here in zip((layout.room - layout.cluster.free).T, goal.residents, strict=True):
            assert (load == sum(each.demand for each in here)).all()
        return ways[-1]

    monkeypatch.setattr(search, "find_order", find_order)
    objects = random_cluster(63, 0)
    verify(objects, plan(view_of(objects)))
    assert None in ways


def test_small_clusters_nearly_always_get_the_best_plan():
    cases, fewest_nodes, fewest_moves = 40, 0, 0
    for seed in range(cases):
        chance = random.Random(seed)
        room = [chance.choice((6, 8, 10, 16)) for _ in range(4)]
        sizes, homes = [chance.randint(1, 4) for _ in range(6)], []

        def fit(places, sizes=sizes, room=room):
            load = [
                sum(s for s, at in zip(sizes, places, strict=False) if at == n) for n in range(4)
            ]
            return all(used <= has for used, has in zip(load, room, strict=True))

        for _ in sizes:
            homes.append(chance.choice([at for at in range(4) if fit([*homes, at])]))
        best = min(
            (len(set(places)), sum(a != b for a, b in zip(places, homes, strict=True)))
            for places in itertools.product(range(4), repeat=len(sizes))
            if len(set(places)) < 4 and fit(places)
        )
        objects = [node(f"n{at}", cpu) for at, cpu in enumerate(room)]
        objects += [pod(f"p{n}", f"n{homes[n]}", cpu) for n, cpu in enumerate(sizes)]
        found = plan(view_of(objects))
        verify(objects, found)
        fewest_nodes += len(found.kept_nodes) == best[0]
        fewest_moves += (len(found.kept_nodes), len(found.moves)) == best
    assert fewest_nodes == cases
    assert fewest_moves >= 0.9 * cases


def test_the_short_cuts_for_large_clusters_are_sound_too(monkeypatch):
    monkeypatch.setattr(evacuation, "_WINDOW", 2)
    objects = [each for each in large_cluster(66, 466) if each["kind"] in ("Node", "Pod")]
    for each in objects:
        each.setdefault("spec", {})
    found = plan(view_of(objects))
    assert len(found.freed_nodes) > 33
    assert plan(view_of(verify(objects, found))).moves == ()


def test_a_real_trace_is_packed_tightly():
    objects = spread_trace(samples_of("optimize") / "traces", "random")
    found = plan(view_of(objects))
    assert len(found.kept_nodes) <= 320
    assert len({move.pod for move in found.moves}) == len(found.moves)
    assert not {move.target for move in found.moves}.intersection(found.freed_nodes)
    # The verifier would be slow here, and only room matters.
    world = World(objects)
    free = {name: amounts(each["status"]["allocatable"]) for name, each in world.nodes.items()}
    for each in world.pods.values():
        free[each["spec"]["nodeName"]].subtract(requests(each))
    for move in found.moves:
        free[move.source].update(requests(world.pods[move.pod]))
        free[move.target].subtract(requests(world.pods[move.pod]))
        assert min(free[move.target].values()) >= 0, move
    for name in found.freed_nodes:
        assert free[name] == amounts(world.nodes[name]["status"]["allocatable"])
