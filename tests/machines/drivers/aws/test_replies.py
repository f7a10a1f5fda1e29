"""What EC2's errors, descriptions and names mean."""

from datetime import UTC, datetime

import pytest

from nodesmith.machines.driver import Code, DriverError
from nodesmith.machines.drivers.aws import load
from nodesmith.machines.drivers.aws.ec2 import literal
from nodesmith.machines.drivers.aws.errors import failure
from nodesmith.machines.drivers.aws.network import changes_left
from nodesmith.machines.drivers.aws.reading import read_spec
from nodesmith.machines.drivers.aws.vm import Vm, launch_time, split_provider_id
from tests.machines.drivers.aws.test_launch import LEAST, NIC

LAUNCHED = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("aws_code", "status", "code"),
    [
        *(
            (f"Insufficient{what}Capacity", 500, Code.RESOURCE_EXHAUSTED)
            for what in ("", "Address", "Host", "Instance", "ReservedInstance", "Volume")
        ),
        *(
            (f"{what}LimitExceeded", 400, Code.RESOURCE_EXHAUSTED)
            for what in ("Instance", "Vcpu", "Volume", "MaxIOPS", "Route")
        ),
        ("Unsupported", 400, Code.RESOURCE_EXHAUSTED),
        ("InsufficientFreeAddressesInSubnet", 400, Code.RESOURCE_EXHAUSTED),
        ("RequestLimitExceeded", 503, Code.UNAVAILABLE),
        ("Throttling", 400, Code.UNAVAILABLE),
        ("Unavailable", 503, Code.UNAVAILABLE),
        ("404", 404, Code.UNAVAILABLE),
        ("InvalidAMIID.NotFound", 400, Code.INVALID_ARGUMENT),
        ("InvalidParameterCombination", 400, Code.INVALID_ARGUMENT),
        ("UnsupportedOperation", 400, Code.INTERNAL),
        ("AuthFailure", 401, Code.INTERNAL),
    ],
)
def test_error_codes(aws_code, status, code):
    assert failure("RunInstances", status, aws_code, "").code is code


def test_filter_values_are_escaped():
    assert literal("*amazon?\\") == r"\*amazon\?" + "\\\\"


@pytest.mark.parametrize("place", ["us-west-2", "us-west-2a", "us-west-2-lax-1a"])
def test_a_provider_id_names_a_region_or_a_zone(place):
    assert split_provider_id(f"aws:///{place}/i-0a") == ("us-west-2", "i-0a")


@pytest.mark.parametrize(
    "text", ["i-0a", "gce:///us-west-2/i-0a", "aws:///a.example/i-0a", "aws:///us-west-2/*"]
)
def test_other_provider_ids_are_refused(text):
    with pytest.raises(DriverError, match="providerID"):
        split_provider_id(text)


def vm(*interfaces):
    described = {"InstanceId": "i-1", "State": {"Name": "pending"}, "LaunchTime": LAUNCHED}
    return Vm.described("eu-west-1", described | {"NetworkInterfaces": interfaces})


def test_the_stored_state():
    state = vm().instance(initialized=True).last_known_state
    assert state == '{"version":1,"launched":"2026-01-01T00:00:00Z"}'
    assert launch_time(state) == LAUNCHED
    for foreign in ("", "Created i-1", state.replace(":1,", ":2,"), state.replace("Z", "")):
        assert launch_time(foreign) is None


def eni(card, device, **fields):
    attachment = {"NetworkCardIndex": card, "DeviceIndex": device}
    return {"NetworkInterfaceId": f"eni-{card}{device}", "Attachment": attachment, **fields}


def test_changes_go_to_the_interface_in_that_slot():
    fabric = NIC | {"interfaceType": "efa", "networkCardIndex": 1, "deviceIndex": 0}
    interfaces = [fabric, NIC | {"deviceIndex": 0, "ipv6PrefixCount": 3}]
    spec = read_spec(LEAST | {"srcAndDstChecksEnabled": False, "networkInterfaces": interfaces})
    which = {"NetworkInterfaceId": "eni-00"}
    # The last was attached later, by the network plugin.
    assert changes_left(spec, vm(eni(1, 0), eni(0, 0, Ipv6Prefixes=[{}]), eni(0, 1))) == [
        ("ModifyNetworkInterfaceAttribute", which | {"SourceDestCheck": {"Value": False}}),
        ("AssignIpv6Addresses", which | {"Ipv6PrefixCount": 2}),
    ]
    assert changes_left(spec, vm(eni(0, 0, SourceDestCheck=False, Ipv6Prefixes=[{}] * 4))) == []
    assert changes_left(spec, vm(eni(1, 0))) is None
    assert changes_left(read_spec(LEAST), vm()) == []


def test_volume_ids():
    stores = ["vol-1", "aws://eu-west-1a/vol-2", "aws:///vol-3/", "aws://eu-west-1a/snap-1", ""]
    volumes = [
        *({"awsElasticBlockStore": {"volumeID": name}} for name in stores),
        {"csi": {"driver": "ebs.csi.aws.com", "volumeHandle": "vol-4"}},
        {"csi": {"driver": "efs.csi.aws.com", "volumeHandle": "fs-1"}},
        {"awsElasticBlockStore": None, "csi": None},
    ]
    assert load().volume_ids(volumes) == ["vol-1", "vol-2", "vol-3", "vol-4"]
