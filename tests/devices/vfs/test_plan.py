import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from nodesmith.devices.vfs.plan import plan_node
from nodesmith.devices.vfs.record import NUM_VFS, PF_MTU, Entry, beginning, finished
from nodesmith.kube.snapshot import Snapshot
from tests.devices.vfs.builders import PF, function, policy, vf
from tests.support.builders import node

NAMED = {"pfNames": ["ens1f0"]}
VFIO = {"deviceType": "vfio-pci"}


class Doubtful(Snapshot):
    def unreadable(self, kind, namespace=""):
        return ["policy x is unreadable"]


def plan(policies, found, entry=None, *, view=Snapshot, **options):
    record = {PF: entry} if entry else {}
    plans = plan_node(view(policies), node(), [found], "ns", record=record, **options)
    return plans[0] if plans else None


def steps(made):
    return [(str(step.setting), step.after) for step in made.steps]


def after(found, step):
    """What a host would make of a step."""
    if step.setting == NUM_VFS:
        return replace(found, vfs=function(step.after).vfs)
    if step.setting == PF_MTU:
        return replace(found, mtu=step.after)
    fields = {"mtu": step.after}
    if step.setting.name == "driver":
        fields = {} if step.after == "netdevice" else {"driver": step.after, "mtu": 0}
    return replace(
        found, vfs=tuple(vf(v.id, **fields) if v.id == step.setting.vf else v for v in found.vfs)
    )


def reach(policies, found, entry=None):
    """Return the function and the record's entry once a plan has been carried out."""
    made = plan(policies, found, entry)
    if made is None:
        return found, Entry()
    entry = made.entry
    for is_own in (True, False):
        part = [step for step in made.steps if (step.setting.vf is None) == is_own]
        entry = finished(beginning(entry, part), part)
        for step in part:
            found = after(found, step)
    return found, entry


def test_first_vfs_need_no_drain():
    policies = [policy("a", 3, "ens1f0#0-0", mtu=9000), policy("b", 3, "ens1f0#2-2", **VFIO)]
    made = plan(policies, function())
    assert steps(made) == [
        ("mtu", 9000),
        ("numVfs", 3),
        ("vf0.mtu", 9000),
        ("vf2.driver", "vfio-pci"),
    ]
    assert not made.needs_drain


@pytest.mark.parametrize("spec", [{"vfs": 8}, {"vfs": 2}, {"mtu": 9000}, {"mtu": 1400}, VFIO])
def test_any_change_to_existing_vfs_needs_a_drain(spec):
    assert plan([policy(**spec)], function(4)).needs_drain


def test_the_mtu_of_a_physical_function_is_only_raised():
    assert steps(plan([policy(vfs=1, mtu=1400)], function(1))) == [("vf0.mtu", 1400)]


def test_other_nodes_and_namespaces_count_for_nothing():
    elsewhere = [policy("a", nodeSelector={"rack": "7"}), policy("b", namespace="other")]
    assert plan(elsewhere, function()) is None


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ({"priority": 1}, {"priority": 2}, (4, 1500, ["a"])),
        ({"priority": 2}, {"priority": 1}, (8, 9000, ["b"])),
        ({}, {"vfs": 2, "mtu": 1400}, (4, 1500, ["b"])),
        ({"pf": "ens1f0#0-1"}, {"pf": "ens1f0#2-7", "priority": 9}, (8, 9000, ["a", "b"])),
        ({"pf": "ens1f0#0-2"}, {"pf": "ens1f0#2-7", "priority": 9}, (4, 1500, ["a"])),
        (
            {"pf": "ens1f0#0-1", "resourceName": "r"},
            {"pf": "ens1f0#2-7", "priority": 9, "resourceName": "r"},
            (4, 1500, ["a"]),
        ),
        ({"vfs": 0}, {"priority": 9}, (8, 9000, ["b"])),
    ],
)
def test_policies_merge_as_in_sriov_network_operator(a, b, expected):
    policies = [policy("a", **{"mtu": 1500} | a), policy("b", **{"vfs": 8, "mtu": 9000} | b)]
    wanted = plan(policies, function()).wanted
    winners = [group.policy for group in wanted.groups]
    assert (wanted.num_vfs, wanted.mtu, winners) == expected
    assert {*winners, *wanted.lost} == {each.name for each in policies if each.spec.num_vfs}
    assert all(why.startswith(winners[0]) for why in wanted.lost.values())


def test_a_policy_may_name_several_ranges():
    both = policy(nicSelector={"pfNames": ["ens1f0#0-0", "ens1f0#3-3"]}, **VFIO)
    assert [step.setting.vf for step in plan([both], function(4)).steps] == [0, 3]


@pytest.mark.parametrize(
    ("spec", "found", "reason"),
    [
        ({"vfs": 65}, function(4), "TooManyVFs"),
        ({"vfs": 1 << 62}, function(), "TooManyVFs"),
        ({}, function(total_vfs=0), "TooManyVFs"),
        ({}, function(driver="vfio-pci"), "NoDriver"),
        ({}, function([vf(0, withheld="routed")]), "UsedByHost"),
        ({"vfs": 1, **VFIO}, function([vf(0, withheld="routed")]), "UsedByHost"),
        (VFIO, function(4, has_iommu=False), "NoIOMMU"),
        ({"externallyManaged": True}, function(3), "NotAsExpected"),
        ({"externallyManaged": True, "mtu": 9000}, function(4), "NotAsExpected"),
        ({"externallyManaged": True, **VFIO}, function(4), "NotAsExpected"),
        ({"externallyManaged": True}, function(8), None),
    ],
)
def test_what_cannot_be_done_is_reported_and_not_tried(spec, found, reason):
    made = plan([policy(**spec)], found)
    assert (made.problem and made.problem.reason, made.steps) == (reason, ())


def test_vfs_beside_one_that_the_host_uses_may_change():
    found = function([vf(0, withheld="routed"), vf(1)])
    assert steps(plan([policy("p", 2, "ens1f0#1-1", **VFIO)], found)) == [
        ("vf1.driver", "vfio-pci")
    ]


def test_without_an_iommu_vfs_are_made_but_not_bound():
    assert steps(plan([policy(**VFIO)], function(has_iommu=False))) == [("numVfs", 4)]


def test_what_a_pod_has_holds_a_change_back_unless_a_reboot_took_it():
    assert plan([policy(vfs=8)], function(4), prepared={"vf-1"}).in_use == ("vf-1",)
    assert plan([policy()], function(), prepared={PF}).in_use == (PF,)
    assert plan([policy()], function(), prepared={"vf-1"}).in_use == ()


def test_an_idle_vf_that_lost_its_mtu_costs_no_drain():
    policies = [policy(vfs=2, mtu=9000)]
    found, entry = reach(policies, function())
    made = plan(policies, replace(found, vfs=(vf(0), vf(1))), entry, prepared={"vf-0"})
    assert (steps(made), made.needs_drain, made.in_use) == ([("vf1.mtu", 9000)], False, ())


def test_only_our_own_changes_are_undone():
    found, entry = reach([policy(mtu=9000)], function())
    assert steps(plan([], found, entry)) == [("mtu", 1500), ("numVfs", 0)]
    assert plan([], found, entry).needs_drain
    assert steps(plan([], replace(found, mtu=4000), entry)) == [("numVfs", 0)]
    assert steps(plan([], function(6), entry)) == []
    assert steps(plan([], *reach([policy()], function(4)))) == []
    assert steps(plan([], *reach([policy()], function(2)))) == [("numVfs", 2)]


def test_externally_managed_hands_our_vfs_over():
    found, entry = reach([policy()], function())
    assert reach([policy(externallyManaged=True)], found, entry) == (found, Entry())


@pytest.mark.parametrize("left", [4, 0, 8])
def test_a_change_that_was_cut_short_is_still_undone(left):
    found, entry = reach([policy()], function(2))
    made = plan([policy(vfs=8)], found, entry)
    assert steps(plan([], function(left), beginning(made.entry, made.steps))) == [("numVfs", 2)]


@pytest.mark.parametrize(
    ("policies", "view"),
    [
        ([], Doubtful),
        ([policy(vfs=2)], Doubtful),
        ([policy(nicSelector={})], Snapshot),
        ([policy(vfs=2), policy("q", eSwitchMode="switchdev")], Snapshot),
    ],
)
def test_doubt_changes_no_existing_vf(policies, view):
    found, entry = reach([policy()], function())
    made = plan(policies, found, entry, view=view)
    assert (made.steps, made.entry, made.problem.reason) == ((), entry, "InDoubt")


@pytest.mark.parametrize("unseen", [{"interface": ""}, {"total_vfs": 0}])
def test_a_nic_that_cannot_be_read_is_not_taken_for_unselected(unseen):
    policies = [policy(nicSelector={"vendor": "8086"} if "total_vfs" in unseen else NAMED)]
    found, entry = reach(policies, function())
    made = plan(policies, replace(found, **unseen), entry)
    assert (made.steps, made.entry, made.problem.reason) == ((), entry, "InDoubt")


def test_a_broken_policy_keeps_no_other_from_making_vfs():
    assert steps(plan([policy()], function(), view=Doubtful)) == [("numVfs", 4)]


@st.composite
def policy_sets(draw):
    made = []
    for name in "abc"[: draw(st.integers(0, 3))]:
        count = draw(st.integers(1, 6))
        first, last = sorted(draw(st.integers(0, count - 1)) for _ in range(2))
        spec = {
            "priority": draw(st.integers(0, 1)),
            "mtu": draw(st.sampled_from([0, 1400, 9000])),
            "deviceType": draw(st.sampled_from(["netdevice", "vfio-pci"])),
        }
        made.append(policy(name, count, f"ens1f0#{first}-{last}", **spec))
    return made


@given(st.lists(policy_sets(), max_size=3))
def test_plans_converge_in_any_order_and_leave_no_trace(history):
    found, entry = function(), None
    for policies in history:
        assert plan(policies, found, entry) == plan(policies[::-1], found, entry)
        found, entry = reach(policies, found, entry)
        assert plan(policies, found, entry).steps == ()
    assert reach([], *reach([], found, entry)) == (function(), Entry())
