import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from nodesmith.devices.api.policy import DRIVER
from nodesmith.devices.attributes import RESERVED
from nodesmith.devices.selection import Reason, as_recorded, offered, select
from nodesmith.kube.meta import to_json
from nodesmith.kube.snapshot import Snapshot
from tests.support.builders import node
from tests.support.devices import HOME, attributes, config, expression, function, policy

A = function("0a", numa_node=1)
B = function("0b", vendor="15b3", link_type="infiniband", driver="mlx5_core")
B = replace(B, vfs=(replace(B.vfs[0], device_id="101e", driver="vfio-pci"), B.vfs[1]))
PLAIN = function("0c", vfs=0)
A0, A1, B0, B1 = (vf.address for each in (A, B) for vf in each.vfs)
VFS = [A0, A1, B0, B1]
NODE = node("n1", {"rack": "7"})
EVERY_VF = policy("all", {})
WHOLE_A = {"pciAddresses": [A.address]}


def judged(*objects, inventory=(A, B, PLAIN), **state):
    verdicts = select(Snapshot(objects), HOME, NODE, inventory, **state)
    return {verdict.address: verdict for verdict in verdicts}


def taken(*objects, **options):
    return [address for address, each in judged(*objects, **options).items() if each.device]


def held(*addresses):
    wanted = policy("p", config({"pciAddresses": list(addresses)}))
    return offered(judged(wanted).values())


def extras(verdict):
    found = verdict.device.attributes
    return {name: found[name].string for name in found.keys() - RESERVED}


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ([], VFS),
        ([{}], VFS),
        ([{"vendors": []}], VFS),
        ([{"vendors": ["8086"]}], [A0, A1]),
        ([{"vendors": ["8086", "15b3"]}], VFS),
        ([{"vendors": ["0x8086", "15B3", "80*"]}], []),
        ([{"devices": ["101e"]}], [B0]),
        ([{"devices": ["158b"]}], []),
        ([{"pfNames": ["eth0b"]}], [B0, B1]),
        ([{"pfNames": ["eth0b#0-1"]}], []),
        ([{"pfPciAddresses": [A.address]}], [A0, A1]),
        ([{"drivers": ["vfio-pci"]}], [B0]),
        ([{"linkType": "ib"}], [B0, B1]),
        ([{"linkType": "infiniband"}], [B0, B1]),
        ([{"linkType": "eth"}], [A0, A1]),
        ([{"vendors": ["15b3"], "drivers": ["iavf"]}], [B1]),
        ([{"devices": ["101e"]}, {"pciAddresses": [A1]}], [A1, B0]),
        ([{"pciAddresses": [PLAIN.address]}, {"vendors": ["8086"]}], [A0, A1, PLAIN.address]),
        ([WHOLE_A | {"drivers": ["i40e"], "devices": ["158b"]}], [A.address]),
        ([WHOLE_A | {"pfNames": ["eth0a", ""]}], []),
        ([WHOLE_A | {"pfPciAddresses": [A.address]}], []),
        ([{"pciAddresses": [A.address, A0]}], [A.address]),
    ],
)
def test_filters(filters, expected):
    assert taken(policy("p", config(*filters))) == expected


def by_label(*tests):
    return {"matchExpressions": [expression(*test) for test in tests]}


def by_field(*test):
    return {"matchFields": [expression(*test)]}


@pytest.mark.parametrize(
    ("terms", "matches"),
    [
        (None, True),
        ([], True),
        ([{}], True),
        ([by_label(("rack", "In", "7"))], True),
        ([by_label(("rack", "In", "7"), ("zone", "Exists"))], False),
        ([by_label(("zone", "Exists")), by_label(("zone", "NotIn", "a"))], True),
        ([by_label(("rack", "Gt", "6"), ("rack", "Lt", "10"))], True),
        ([by_label(("rack", "Gt", "7"))], False),
        ([by_label(("zone", "Lt", "7"))], False),
        ([by_label(("rack", "Gt"))], False),
        ([by_label(("rack", "Gt", "six"))], False),
        ([by_label(("rack", "NotIn"))], False),
        ([by_label(("rack", "Like", "7")), by_label(("rack", "Exists"))], True),
        ([by_field("metadata.name", "In", "n1")], True),
        ([by_field("metadata.name", "In", "n2")], False),
        ([by_field("metadata.name", "NotIn", "n2")], True),
        ([by_field("metadata.name", "In", "n1") | by_label(("zone", "Exists"))], False),
        ([by_field("spec.unschedulable", "NotIn", "true")], False),
    ],
)
def test_node_selectors(terms, matches):
    assert taken(policy("p", {}, terms=terms)) == (VFS if matches else [])


@pytest.mark.parametrize("objects", [[], [policy("p")], [policy("p", {}, namespace="other")]])
def test_nothing_is_offered_unless_asked_for(objects):
    assert {each.reason for each in judged(*objects).values()} == {Reason.NO_POLICY}


def test_the_first_match_owns_a_device_even_if_it_gives_no_attributes():
    verdicts = judged(
        policy("p9", config(labels={})),
        policy("p10", config({"pciAddresses": [A0]}), config({"vendors": ["8086"]}, labels={})),
        attributes("a", {"x": "1"}),
    )
    assert [(verdicts[each].message, len(extras(verdicts[each]))) for each in (A0, A1, B0)] == [
        ("configs[0] of policy p10 takes it", 0),
        ("configs[1] of policy p10 takes it", 1),
        ("configs[0] of policy p9 takes it", 1),
    ]
    assert verdicts[PLAIN.address].reason is Reason.NOT_MATCHED
    assert "pciAddresses" in verdicts[PLAIN.address].message


@pytest.mark.parametrize("name", ["a-before", "z-after"])
def test_a_whole_function_excludes_its_vfs_in_any_order(name):
    verdicts = judged(EVERY_VF, policy(name, config(WHOLE_A)))
    assert [address for address, each in verdicts.items() if each.device] == [A.address, B0, B1]
    assert (verdicts[A0].reason, verdicts[A0].policy) == (Reason.PARENT_SELECTED, "all")
    assert name in verdicts[A0].message


def test_what_the_host_uses_is_not_offered_and_excludes_nothing():
    used = replace(A, withheld="a route", vfs=(replace(A.vfs[0], withheld="a bridge"), A.vfs[1]))
    verdicts = judged(EVERY_VF, policy("whole", config(WHOLE_A)), inventory=[used])
    assert [(each.reason, each.message, each.policy) for each in verdicts.values()] == [
        (Reason.USED_BY_HOST, "a route", "whole"),
        (Reason.USED_BY_HOST, "a bridge", "all"),
        (Reason.OFFERED, "configs[0] of policy all takes it", "all"),
    ]


def test_a_function_without_an_interface_is_offered_only_whole():
    bare = [replace(A, interface="")]
    assert judged(EVERY_VF, inventory=bare)[A0].reason is Reason.NO_INTERFACE
    assert taken(policy("p", config(WHOLE_A)), inventory=bare) == [A.address]


def test_a_function_and_its_vf_never_go_to_two_pods():
    whole = policy("whole", config(WHOLE_A))
    verdicts = judged(EVERY_VF, whole, prepared=held(A0))
    assert verdicts[A.address].reason is Reason.RELATIVE_PREPARED
    assert taken(EVERY_VF, whole, prepared=held(A0)) == [B0, B1]
    assert taken(EVERY_VF, prepared=held(A.address)) == [B0, B1]


def test_a_changing_function_offers_nothing():
    assert taken(EVERY_VF, changing={A.address}) == [B0, B1]
    assert taken(policy("p", config(WHOLE_A)), changing={A.address}) == []


def test_a_prepared_device_is_judged_and_published_as_it_was():
    by_driver = policy("p", config({"drivers": ["iavf"], "pfNames": ["eth0a"]}))
    now = replace(A, interface="new", vfs=(replace(A.vfs[0], driver="vfio-pci"), A.vfs[1]))
    assert offered(judged(by_driver, inventory=[now], prepared=held(A0)).values()) == held(A0)
    assert taken(inventory=[now], prepared=held(A0)) == []
    assert as_recorded([now], held(A0)) == (replace(A, interface="new"),)
    assert as_recorded([replace(A, interface="", vfs=()), B], held(A.address)) == (A, B)


def test_the_reserved_attributes():
    def values(verdict):
        found = verdict.device.attributes.items()
        return {name.removeprefix(f"{DRIVER}/"): to_json(value) for name, value in found}

    def own(address, device_id, kind):
        names = ("pciAddress", "k8s.cni.cncf.io/deviceID", "resource.kubernetes.io/pciBusID")
        return {name: {"string": address} for name in names} | {
            "interfaceType": {"string": kind},
            "deviceID": {"string": device_id},
            "rdmaCapable": {"bool": False},
            "vendor": {"string": "8086"},
            "linkType": {"string": "ethernet"},
            "dra.net/numaNode": {"int": 1},
        }

    assert values(judged(EVERY_VF)[A0]) == own(A0, "154c", "VirtualFunction") | {
        "resource.kubernetes.io/pcieRoot": {"string": "pci0000:00"},
        "PFName": {"string": "eth0a"},
        "pfPciAddress": {"string": A.address},
        "pfDeviceID": {"string": "158b"},
        "EswitchMode": {"string": "legacy"},
        "vfID": {"int": 0},
    }
    whole = judged(policy("p", config(WHOLE_A)), inventory=[replace(A, pcie_root="")])[A.address]
    assert values(whole) == own(A.address, "158b", "Regular")
    assert (whole.device.name, whole.device.parent) == ("0000-0a-00-0", "")


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        (None, {}),
        ({}, {f"{DRIVER}/x": "b", "example.com/y": "a", f"{DRIVER}/z": "c"}),
        ({"matchLabels": {"pool": "1"}}, {f"{DRIVER}/x": "b", "example.com/y": "a"}),
        ({"matchLabels": {"pool": "2"}}, {}),
        ({"matchExpressions": [expression("pool", "In")]}, {}),
    ],
)
def test_attributes_merge_by_name_and_a_bad_one_costs_only_itself(selector, expected):
    verdict = judged(
        policy("p", {"deviceAttributesSelector": selector}),
        attributes("b", {"x": "b", "example.com/y": "b" * 65, "vendor": "b"}, {"pool": "1"}),
        attributes("a", {f"{DRIVER}/x": "a", "example.com/y": "a"}, {"pool": "1"}),
        attributes("c", {"z": "c"}),
        attributes("d", {"x": "d"}, {"pool": "1"}, namespace="other"),
    )[A0]
    assert extras(verdict) == expected
    assert verdict.device.attributes[f"{DRIVER}/vendor"].string == "8086"


def test_past_the_limit_the_first_attributes_by_name_stay():
    verdicts = judged(
        policy("p", config({}, {"pciAddresses": [PLAIN.address]}, labels={})),
        attributes("a", {f"a.io/k{number:02}": "v" for number in reversed(range(40))}),
    )
    for address, room in ((A0, 17), (PLAIN.address, 22)):
        assert sorted(extras(verdicts[address])) == [f"a.io/k{n:02}" for n in range(room)]


def some(*values):
    return st.lists(st.sampled_from(values), max_size=2, unique=True)


ADDRESSES = (A.address, B.address, PLAIN.address, *VFS)
FILTERS = st.fixed_dictionaries(
    {}, optional={"pciAddresses": some(*ADDRESSES), "vendors": some("8086", "15b3")}
)
POLICIES = st.lists(st.lists(st.lists(FILTERS, max_size=2), max_size=2), max_size=3)


@settings(max_examples=150)
@given(POLICIES, some(*ADDRESSES), some(*VFS), st.randoms(use_true_random=False))
def test_any_policies_give_a_safe_answer_whatever_their_order(specs, used, in_pods, random):
    def marked(each, **fields):
        return replace(each, withheld="used" if each.address in used else "", **fields)

    policies = [
        policy(f"p{number}", *(config(*filters) for filters in configs))
        for number, configs in enumerate(specs)
    ]
    prepared = held(*sorted(set(in_pods) - set(used))) if set(in_pods) - set(used) else {}
    inventory = [marked(each, vfs=tuple(map(marked, each.vfs))) for each in (A, B, PLAIN)]
    verdicts = judged(*policies, inventory=inventory, prepared=prepared)
    random.shuffle(policies)
    assert judged(*policies, inventory=inventory, prepared=prepared) == verdicts
    assert sorted(verdicts) == sorted(ADDRESSES)
    devices = offered(verdicts.values()).values()
    addresses = {device.address for device in devices}
    assert addresses.isdisjoint(used)
    assert addresses.isdisjoint(device.parent for device in (*devices, *prepared.values()))
    for verdict in verdicts.values():
        assert verdict.message
        assert (verdict.reason is Reason.OFFERED) == bool(verdict.device and verdict.policy)
