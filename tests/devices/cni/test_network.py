import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodesmith.devices.cni.network import Target, read_network
from nodesmith.devices.cni.results import CniError, as_version, read_failure, read_result
from nodesmith.errors import InputError

ADDRESS = "0000:3b:02.0"
RESULT = {"cniVersion": "1.0.0", "ips": [{"address": "10.0.0.2/24"}, {"address": "fd00::2/64"}]}
KEYS = ["type", "name", "plugins", "ipam", "cniVersion", "capabilities", "runtimeConfig"]
KEYS += ["ips", "address", "ip4", "ip", "routes", "interfaces", "deviceID"]
documents = st.recursive(
    st.sampled_from([None, True, 1, "", "sriov", "0.4.0", "10.0.0.2/24"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=8,
)


def network(**config):
    return read_network(json.dumps(config), ADDRESS)


def inputs(found, previous=None):
    return [json.loads(found.input(plugin, previous)) for plugin in found.plugins]


def test_a_single_config_gets_the_device_and_a_name():
    assert inputs(network(type="sriov", vlan=7, deviceID="0000:00:01.0")) == [
        {
            "type": "sriov",
            "vlan": 7,
            "deviceID": ADDRESS,
            "name": "sriovnetwork.k8snetworkplumbingwg.io",
        }
    ]


def test_each_plugin_of_a_list_gets_its_name_version_and_previous_result():
    found = network(
        name="fast",
        cniVersion="1.0.0",
        plugins=[{"type": "sriov", "name": "x", "ipam": {"type": "static"}}, {"type": "tuning"}],
    )
    shared = {"name": "fast", "cniVersion": "1.0.0", "deviceID": ADDRESS, "prevResult": RESULT}
    assert inputs(found, RESULT) == [
        {"type": "sriov", "ipam": {"type": "static"}} | shared,
        {"type": "tuning"} | shared,
    ]
    assert found.delegates == ["static"]


def test_host_device_is_told_the_address_in_the_ways_that_it_reads():
    [config] = inputs(network(type="host-device", capabilities={"deviceID": True}))
    assert (config["pciBusID"], config["runtimeConfig"]) == (ADDRESS, {"deviceID": ADDRESS})


def test_a_config_saved_on_windows_reads_the_same():
    assert read_network('\ufeff{\r\n"type": "sriov"\r\n}\r\n', ADDRESS) == network(type="sriov")


@pytest.mark.parametrize(
    ("config", "field"),
    [
        *[({"type": name}, "type") for name in ("../../bin/sh", "/bin/sh", "..", "a\n", "", 7)],
        ({"plugins": [{"type": "a"}, {"type": "a/b"}]}, r"plugins\[1\].type"),
        ({"type": "a", "ipam": {"type": "../sh"}}, "ipam.type"),
        ({"type": "a", "ipam": "dhcp"}, "ipam"),
        ({"type": "a", "name": "../../etc"}, "name"),
        ({"type": "a", "cniVersion": 1.0}, "cniVersion"),
        ({"plugins": []}, "plugins"),
        ({"plugins": [{"type": "a"}] * 33}, "plugins"),
        ({"plugins": ["a"]}, r"plugins\[0\]"),
    ],
)
def test_a_bad_config_names_its_field(config, field):
    with pytest.raises(InputError, match=f"spec.config, {field} m"):
        network(**config)


@given(documents)
def test_any_json_is_a_network_and_a_result_or_a_clear_error(document):
    text = json.dumps(document)
    try:
        outcome = inputs(read_network(text, ADDRESS), RESULT)[0]["deviceID"]
    except InputError as error:
        outcome = str(error)
    assert outcome == ADDRESS or "spec.config" in outcome
    try:
        outcome = as_version(read_result(text.encode(), "net1", "/ns"), "0.4.0")["cniVersion"]
    except CniError as error:
        outcome = str(error)
    assert outcome == "0.4.0" or "no CNI result" in outcome


@given(st.text())
def test_a_name_adds_no_argument(name):
    arguments = Target("id", "/ns", "net1", name, name, name).environment("ADD")["CNI_ARGS"]
    assert [len(pair.split("=")) for pair in arguments.split(";")] == [2] * 5
    assert "\0" not in arguments


def test_results_before_0_3_are_given_interfaces_and_ips():
    old = {
        "cniVersion": "0.2.0",
        "ip4": {"ip": "10.0.0.2/24", "gateway": "10.0.0.1", "routes": [{"dst": "0.0.0.0/0"}]},
        "ip6": {"ip": "fd00::2/64"},
        "dns": {"nameservers": ["10.0.0.1"]},
    }
    assert read_result(json.dumps(old).encode(), "net1", "/ns") == {
        "cniVersion": "1.0.0",
        "interfaces": [{"name": "net1", "sandbox": "/ns"}],
        "ips": [
            {"address": "10.0.0.2/24", "gateway": "10.0.0.1", "interface": 0},
            {"address": "fd00::2/64", "interface": 0},
        ],
        "routes": [{"dst": "0.0.0.0/0"}],
        "dns": {"nameservers": ["10.0.0.1"]},
    }
    assert as_version(RESULT, "0.2.0") is None


@pytest.mark.parametrize("version", ["0.3.0", "0.3.1", "0.4.0"])
def test_results_of_0_3_and_0_4_convert_both_ways(version):
    old = as_version(RESULT, version)
    assert (old["cniVersion"], [ip["version"] for ip in old["ips"]]) == (version, ["4", "6"])
    assert read_result(json.dumps(old).encode(), "net1", "/ns") == RESULT


def test_a_newer_result_keeps_what_it_has_but_nulls():
    new = {"cniVersion": "1.1.0", "interfaces": [{"name": "net1", "mtu": 9000}]}
    assert read_result(json.dumps(new | {"ips": None}).encode(), "net1", "/ns") == new


@pytest.mark.parametrize(
    "output",
    [b"", b"ok", b"[]", b'{"a":"\xff"}', b'{"ips":[{"address":"10.0.0.2"}]}', b'{"a":' * 50_000],
    ids=range(6),
)
def test_what_is_no_result_is_an_error(output):
    with pytest.raises(CniError, match="no CNI result"):
        read_result(output, "net1", "/ns")


@pytest.mark.parametrize(
    ("output", "log", "code", "said"),
    [
        (b'{"code":7,"msg":"bad vlan","details":"5000"}', b"noise", 1, "bad vlan; 5000"),
        (b"", b"panic: nil\n", 2, "it ended with code 2: panic: nil"),
        (b"\xff", b"", 1, "it ended with code 1: \ufffd"),
        (b"", b"", -9, "it was killed by signal 9"),
    ],
)
def test_a_failure_is_told_in_the_plugins_words(output, log, code, said):
    assert read_failure(output, log, code) == said
