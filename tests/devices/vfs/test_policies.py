import pytest

from nodesmith.devices.api.node_policy import NicSelector, NodePolicySpec, SriovNetworkNodePolicy
from nodesmith.devices.vfs.policies import is_usable, selects_function, verdict
from nodesmith.kube.manifests import read_manifests
from nodesmith.sandbox import EXAMPLES
from tests.devices.vfs.builders import PF, function, policy
from tests.support.builders import build

UNSUPPORTED = [
    ("spec.isRdma", {"isRdma": True}, True),
    ("spec.needVhostNet", {"needVhostNet": True}, True),
    ("spec.excludeTopology", {"excludeTopology": True}, True),
    ("spec.linkType", {"linkType": "ib"}, True),
    ("spec.eSwitchMode", {"eSwitchMode": "legacy"}, True),
    ("spec.eSwitchMode", {"eSwitchMode": "switchdev"}, False),
    ("spec.vdpaType", {"vdpaType": "vhost"}, False),
    ("spec.bridge", {"bridge": {"ovs": {}}}, False),
    ("spec.nicSelector.netFilter", {"nicSelector": {"netFilter": "aws/NetworkID:1"}}, False),
]


@pytest.mark.parametrize(
    ("selector", "matches"),
    [
        ({}, False),
        ({"vendor": "8086"}, True),
        ({"vendor": "8086", "deviceID": "154c"}, False),
        ({"deviceID": "158b"}, True),
        ({"rootDevices": ["0000:00:01.0", PF]}, True),
        ({"rootDevices": [PF], "pfNames": ["eth0"]}, False),
        ({"pfNames": ["eth0", "ens1f0#1-2"]}, True),
        ({"pfNames": ["ens1f"]}, False),
    ],
)
def test_every_given_field_of_a_selector_must_match(selector, matches):
    assert selects_function(build(NicSelector, selector), function()) == matches


def test_a_nic_without_sriov_is_selected_only_by_name():
    plain = function(total_vfs=0)
    assert not selects_function(NicSelector(vendor="8086"), plain)
    assert selects_function(NicSelector(pf_names=("ens1f0",)), plain)


@pytest.mark.parametrize(("field", "spec", "applies"), UNSUPPORTED)
def test_an_unsupported_field_is_named(field, spec, applies):
    subject = policy(**spec)
    found = verdict(subject, "ns", "")
    assert (found.status, found.reason) == ("False", "UnsupportedFields")
    assert f"{field} is not supported" in found.message
    assert is_usable(subject.spec) == applies == ("The rest" in found.message)


def test_every_field_either_works_or_is_reported():
    working = {"resourceName", "nodeSelector", "nicSelector", "numVfs", "mtu", "deviceType"}
    working |= {"priority", "externallyManaged", "vendor", "deviceID", "rootDevices", "pfNames"}
    reported = {field.rpartition(".")[2] for field, _, _ in UNSUPPORTED}
    fields = NodePolicySpec.__struct_encode_fields__ + NicSelector.__struct_encode_fields__
    assert set(fields) == working | reported


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"nicSelector": {}}, "spec.nicSelector is empty"),
        ({"nicSelector": {"vendor": "15B3"}}, "spec.nicSelector.vendor"),
        ({"nicSelector": {"deviceID": "0x158b"}}, "spec.nicSelector.deviceID"),
        ({"nicSelector": {"rootDevices": ["3b:00.0"]}}, "rootDevices[0]"),
        ({"mtu": 1 << 31}, "spec.mtu"),
        *(
            ({"pf": entry}, "pfNames[0]")
            for entry in ("", "#0-1", "a#", "a#1", "a#0-1#2-3", "a#x-y", "a#2-1", "a#3-0", "a#0-4")
        ),
        ({"pf": "a#0-" + "9" * 5000}, "pfNames[0]"),
    ],
)
def test_a_wrong_field_is_named_and_stops_the_policy(spec, named):
    subject = policy(**spec)
    found = verdict(subject, "ns", "")
    assert found.reason == "InvalidSpec"
    assert named in found.message
    assert not is_usable(subject.spec)


def test_the_example_is_valid():
    for manifest in read_manifests([EXAMPLES / "devices/vfs.yaml"]):
        subject = manifest.decode(SriovNetworkNodePolicy)
        assert verdict(subject, "dra-driver-sriov", "").status == "True"
