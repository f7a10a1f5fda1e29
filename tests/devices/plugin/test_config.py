import msgspec
import pytest

from nodesmith.devices.api.policy import DRIVER
from nodesmith.devices.plugin.claim import ConfigEntry
from nodesmith.devices.plugin.config import VfConfig, merged_config
from nodesmith.errors import InputError
from tests.support.claims import vf_config


def entry(source="FromClaim", requests=(), owner=DRIVER, parameters=None, **fields):
    opaque = {"driver": owner, "parameters": parameters or vf_config(**fields)}
    return msgspec.convert({"source": source, "requests": requests, "opaque": opaque}, ConfigEntry)


def test_a_later_field_wins_unless_it_is_empty_and_the_claim_comes_after_the_class():
    entries = [
        entry(ifName="first", driver="", addVhostMount=False),
        entry("FromClass", driver="a", ifName="class", addVhostMount=True),
        entry("FromClass", driver="b", netAttachDefNamespace="shared", netAttachDefName="old"),
        entry(ifName="last", netAttachDefName="net", netAttachDefNamespace=None),
    ]
    assert merged_config(entries, "vf") == VfConfig(
        driver="b",
        if_name="last",
        net_attach_def_name="net",
        net_attach_def_namespace="shared",
        add_vhost_mount=True,
    )


@pytest.mark.parametrize(
    ("requests", "request_name", "applies"),
    [
        ((), "vf", True),
        (("other", "vf"), "vf", True),
        (("vf",), "vf/fast", True),
        (("vf/fast",), "vf/fast", True),
        (("vf/slow",), "vf/fast", False),
        (("v",), "vf", False),
    ],
)
def test_which_requests_an_entry_applies_to(requests, request_name, applies):
    config = merged_config([entry(requests=requests, ifName="x")], request_name)
    assert bool(config.if_name) == applies


def test_other_drivers_entries_are_not_read():
    assert merged_config([entry(owner="gpu.example", parameters=[1])], "vf") == VfConfig()


@pytest.mark.parametrize(
    ("parameters", "named"),
    [
        (vf_config(ifname="x"), "unknown field `ifname`"),
        (vf_config(kind="GpuConfig"), "kind must be VfConfig"),
        ({"kind": "VfConfig"}, "apiVersion must be"),
        (vf_config(addVhostMount="true"), "addVhostMount"),
        (["driver"], "Expected `object`"),
        (vf_config(ifName="sixteen-letters-"), "ifName"),
    ],
)
def test_a_wrong_entry_is_named(parameters, named):
    with pytest.raises(InputError, match=rf"config\[1\] \(FromClaim\).*{named}"):
        merged_config([entry("FromClass"), entry(parameters=parameters)], "vf")


@pytest.mark.parametrize("field", ["driver", "ifName", "netAttachDefName", "netAttachDefNamespace"])
@pytest.mark.parametrize(
    "text", ["..", "../x", "a/b", "a\n", "a b", "a;B=c", "a\0", "a%d", "$(a)", "é", "a" * 300]
)
def test_text_that_could_mean_more_than_a_name_is_refused(field, text):
    with pytest.raises(InputError, match=f"{field} '"):
        merged_config([entry(**{field: text})], "vf")
