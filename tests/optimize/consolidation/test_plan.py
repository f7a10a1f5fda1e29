import pytest

from nodesmith.errors import InputError
from nodesmith.optimize.consolidation import Options, PoolLimit, misfit, nodes_needed, plan
from nodesmith.optimize.kinds import Node, Pod
from tests.support import packing
from tests.support.packing import HOST, REQUIRED, ZONE, budget, manifest, node, pod, term, view_of
from tests.support.plan_verifier import verify

# Node b stays in any case, and has room.
HAVEN = [node("b", 8), pod("anchor", "b", owner=None)]


def moves(found):
    return [(move.pod, move.source, move.target) for move in found.moves]


def annotated(key, value):
    return {"metadata": {"annotations": {key: value}}}


@pytest.mark.parametrize(
    ("fields", "others", "reason"),
    [
        ({"owner": None}, [], "has no controller"),
        (annotated("karpenter.sh/do-not-disrupt", "true"), [], "do-not-disrupt"),
        (annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), [], "safe-to-evict"),
        (annotated("kubeturbo.io/controllable", "False"), [], "controllable"),
        ({"schedulerName": "volcano"}, [], "scheduler volcano"),
        ({"workloadRef": {"name": "gang"}}, [], "one of a group"),
        ({"tolerations": [{"key": "sla", "operator": "Gt"}]}, [], "operator Gt"),
        ({"affinity": {"rackAffinity": {}}}, [], "spec.affinity.rackAffinity"),
        ({"affinity": packing.apart(term("x", radius=2))}, [], f"{REQUIRED}.radius"),
        ({"affinity": {"nodeAffinity": {REQUIRED: packing.on_nodes("a", "Near")}}}, [], "'Near'"),
        ({"volumes": packing.mounts("data")}, [], "whose volume is not known"),
        ({"volumes": [{"name": "lun", "iscsi": {}}]}, [], "disk without a claim"),
        ({"resourceClaims": [{"name": "gpu"}]}, [], "whose devices are not known"),
        (
            {"volumes": packing.mounts("data")},
            [*packing.disk("data"), pod("twin", "a", volumes=packing.mounts("data"))],
            "only one node can mount",
        ),
        (
            {"volumes": packing.mounts("data")},
            packing.disk("data", nodeAffinity={"required": packing.on_nodes(HOST, "In", "a")}),
            "volume topology (1)",
        ),
        ({"nodeSelector": {HOST: "a"}}, [], "node selector or affinity (1)"),
        ({"cpu": 7.5}, [], "no room for more cpu (1)"),
        ({}, [budget("web", maxUnavailable=0)], "allows no eviction"),
        ({}, [budget("web", minAvailable=1)], "allows no eviction"),
        ({}, [budget("web", minAvailable="51%"), pod("two", "b", app="web")], "allows no eviction"),
        ({}, [budget("web", {"disruptionsAllowed": 0}, maxUnavailable=1)], "allows no eviction"),
        ({}, [budget("web", name=name, maxUnavailable=1) for name in "xy"], "several"),
        (
            {},
            [
                budget("web", maxUnavailable=1),
                manifest("apps/v1", "ReplicaSet", "web", "default", spec={"replicas": 2}),
            ],
            "allows no eviction",
        ),
    ],
)
def test_a_pod_keeps_its_node(fields, others, reason):
    found = plan(view_of([*HAVEN, node("a", 8), pod("web", "a", **fields), *others]))
    assert (found.moves, found.freed_nodes) == ((), ())
    assert reason in found.why_kept("a")


@pytest.mark.parametrize(
    "fields",
    [
        {"containers": [packing.container(8)]},
        annotated("karpenter.sh/do-not-disrupt", "true"),
        {"metadata": {"labels": {"app": "guarded"}}},
        {"metadata": {"labels": {"app": "shunned"}}},
        {"nodeSelector": {HOST: "z"}},
        {"schedulerName": "volcano"},
        {"status": {"containerStatuses": [packing.container(8)]}},
        {"status": {"extendedResourceClaimStatus": {}}},
    ],
)
def test_a_pod_is_not_taken_for_the_sibling_before_it(fields):
    def freed(**fields):
        anchor = pod("anchor", "b", owner=None, affinity=packing.apart(term("shunned")))
        siblings = [pod("web-1", "b", app="web"), pod("web-2", "z", app="web", **fields)]
        others = [node("b", 8), node("z", 8), anchor, budget("guarded", minAvailable=1)]
        return plan(view_of([*siblings, *others])).freed_nodes

    assert (freed(), freed(**fields)) == (("z",), ())


@pytest.mark.parametrize(
    ("fields", "others"),
    [
        ({"owner": "StatefulSet", "volumes": packing.mounts("data")}, packing.disk("data")),
        ({"affinity": {"podAffinity": None}, "volumes": [{"name": "tmp", "emptyDir": {}}]}, []),
        ({}, [budget("web", maxUnavailable="1%")]),
        ({}, [budget("web", minAvailable=1), pod("two", "b", app="web")]),
        ({}, [pod("agent", "a", owner="DaemonSet")]),
        ({}, [pod("static", "a", owner=None, **annotated("kubernetes.io/config.mirror", "x"))]),
        ({}, [pod(f"done-{n}", n, 8, owner=None, status={"phase": "Failed"}) for n in "ab"]),
        ({}, [pod("old", "a", metadata={"deletionTimestamp": "2030-01-01T00:00:00Z"})]),
        ({}, [pod("waiting", ""), pod("lost", "gone")]),
    ],
)
def test_a_pod_moves(fields, others):
    found = plan(view_of([*HAVEN, node("a", 8), pod("web", "a", **fields), *others]))
    assert (moves(found), found.freed_nodes) == ([("web", "a", "b")], ("a",))


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"labels": {"karpenter.sh/nodepool": "spot"}}, "Karpenter"),
        ({"labels": {"node-role.kubernetes.io/control-plane": ""}}, "control-plane"),
        ({"annotations": {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}}, "down"),
        ({"unschedulable": True}, "cordoned"),
    ],
)
def test_a_node_is_left_alone(fields, reason):
    found = plan(view_of([*HAVEN, node("a", **fields), pod("web", "a"), node("empty")]))
    assert (found.moves, found.freed_nodes) == ((), ("empty",))
    assert reason in found.why_kept("a")


def test_room_is_made_before_it_is_used():
    objects = [node(name, 10) for name in "abc"]
    objects += [pod(f"{on}{cpu}", on, cpu) for on in "ab" for cpu in (5, 2)] + [pod("c6", "c", 6)]
    found = plan(view_of(objects))
    verify(objects, found)
    assert (len(found.freed_nodes), len(found.moves)) == (1, 3)
    assert plan(view_of(objects), Options(rearrange=False)).moves == ()


def test_a_large_empty_node_replaces_two_small_ones_but_never_one():
    objects = [node("big", 16), node("a"), pod("one", "a", 3)]
    assert plan(view_of(objects)).freed_nodes == ("big",)
    assert plan(view_of([*objects, node("b"), pod("two", "b", 3)])).freed_nodes == ("a", "b")


def test_pods_with_affinity_travel_together_or_not_at_all():
    pair = [node("a"), pod("db", "a", 2), pod("web", "a", 2, affinity=packing.together(term("db")))]
    assert moves(plan(view_of([*pair, *HAVEN]))) == [("db", "a", "b"), ("web", "a", "b")]
    zones = [node(name, labels={ZONE: name[0]}) for name in ("x1", "x2", "y1")]
    web = pod("web", "x2", 4, owner=None, affinity=packing.together(term("db", ZONE)))
    found = plan(view_of([*zones, web, pod("db", "x1"), pod("bare", "y1", owner=None)]))
    assert found.moves == ()
    assert "affinity" in found.why_kept("x1")


def test_options_limit_what_is_freed():
    view = view_of([*HAVEN, *(node(n) for n in "pqr"), *(pod(f"on-{n}", n) for n in "pqr")])
    found = plan(view, Options(kept={"r": "has no Machine"}, pools=[PoolLimit("small", "pq", 1)]))
    assert found.freed_nodes == ("p",)
    assert found.why_kept("q") == "its pool small cannot lose more nodes"
    assert found.why_kept("r") == "it has no Machine"


@pytest.mark.parametrize("rearrange", [True, False])
def test_a_leaving_node_has_the_first_claim_on_room(rearrange):
    objects = [node("old", unschedulable=True), pod("web", "old"), budget("web", minAvailable=1)]
    found = plan(view_of([*objects, node("new")]), Options(leaving={"old"}, rearrange=rearrange))
    assert (moves(found), found.freed_nodes) == ([("web", "old", "new")], ("old",))


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (pod("web", "b", "lots"), "Pod default/web: 'lots' is not a quantity"),
        (pod("web", "b", -1), "Pod default/web: the amount of cpu is negative"),
        (pod("web", "b", affinity={"podAffinity": []}), "Pod default/web: spec.affinity"),
        (node("a", "lots"), "Node a: status.allocatable"),
        (budget("anchor", minAvailable="half"), "default/anchor: 'half'"),
    ],
)
def test_what_the_server_would_refuse_is_named(broken, message):
    with pytest.raises(InputError, match=message):
        plan(view_of([*HAVEN, broken]))


def test_a_copy_of_a_pod_must_fit_beside_the_original():
    zones = [node(name, labels={ZONE: "x"}) for name in "ab"]
    view = view_of([*zones, pod("web", "a", affinity=packing.apart(term("web", ZONE)))])
    web = view.get(Pod, "web", "default")
    assert misfit(view, web, "b") == ""
    assert misfit(view, web, "b", beside_itself=True) == "pod anti-affinity"


def test_new_nodes_are_counted_with_their_daemons():
    waiting = [pod(f"p{n}", "", 2) for n in range(3)] + [pod("huge", "", 9)]
    view = view_of([node("a"), pod("agent", "a", owner="DaemonSet"), *waiting])
    pods = [each for each in view.list(Pod) if not each.spec.node_name]
    need = nodes_needed(view, pods, view.get(Node, "a"), most=10)
    assert (need.nodes, [key.name for key in need.pods]) == (2, ["p1", "p2"])
    assert nodes_needed(view, pods, view.get(Node, "a"), most=1).nodes == 1
