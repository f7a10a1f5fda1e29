"""From a providerSpec to RunInstances, checked against botocore's model of it."""

import copy
from functools import cache

import botocore.session
import pytest
import yaml
from botocore.validate import validate_parameters
from hypothesis import given
from hypothesis import strategies as st

from nodesmith.machines.driver import Code, DriverError, MachineRef
from nodesmith.machines.drivers.aws.launch import client_token, launch_parameters
from nodesmith.machines.drivers.aws.reading import (
    PLACEMENT_ANNOTATION,
    read_site,
    read_spec,
    unknown_fields,
)
from tests.support.samples import samples_of

EBS = {"volumeSize": 20, "volumeType": "gp3"}
NIC = {"subnetID": "subnet-1", "securityGroupIDs": ["sg-1"]}
TAGS = {"kubernetes.io/cluster/a": "1", "kubernetes.io/role/node": ""}
LEAST = {
    "region": "eu-west-1",
    "ami": "ami-1",
    "machineType": "m5.large",
    "iam": {"name": "nodes"},
    "blockDevices": [{"ebs": EBS}],
    "networkInterfaces": [NIC],
    "tags": TAGS,
}
SENT_EBS = {"VolumeSize": 20, "VolumeType": "gp3", "DeleteOnTermination": True}
SENT_NIC = {
    "SubnetId": "subnet-1",
    "Groups": ["sg-1"],
    "DeviceIndex": 0,
    "DeleteOnTermination": True,
}
SPOT = {"MarketType": "spot", "SpotOptions": {"SpotInstanceType": "one-time"}}


@cache
def model():
    service = botocore.session.Session().get_service_model("ec2")
    return service.operation_model("RunInstances").input_shape


def assert_enums(value, shape):
    """botocore's validator leaves these out."""
    if isinstance(value, dict):
        for name, item in value.items():
            assert_enums(item, shape.members[name])
    elif isinstance(value, list):
        for item in value:
            assert_enums(item, shape.member)
    elif isinstance(value, str) and shape.enum:
        assert value in shape.enum


def launch(edit=(), annotation="", user_data=b"data"):
    machine = MachineRef(name="m", uid="1", node_annotations={PLACEMENT_ANNOTATION: annotation})
    spec = read_spec(LEAST | dict(edit))
    sent = launch_parameters(
        spec, machine, owner="us", root_device="/dev/xvda", user_data=user_data
    )
    # boto3 encodes the user data before it validates.
    validate_parameters(sent | {"UserData": ""}, model())
    assert_enums(sent, model())
    return sent


def disk(**fields):
    return {"blockDevices": [{"ebs": EBS | fields}]}


def disks(*names):
    return {"blockDevices": [{"deviceName": name, "ebs": EBS} for name in names]}


def nic(**fields):
    return {"networkInterfaces": [NIC | fields]}


def sent_disk(**fields):
    return {"BlockDeviceMappings": [{"DeviceName": "/dev/xvda", "Ebs": SENT_EBS | fields}]}


def sent_nic(**fields):
    return {"NetworkInterfaces": [SENT_NIC | fields]}


def test_the_least_spec():
    tags = {"Name": "m", **TAGS, "nodesmith.dev/owner": "us"}
    pairs = [{"Key": key, "Value": value} for key, value in tags.items()]
    assert launch() == {
        "ClientToken": "nodesmith-1-6b86b273ff34fce19d6b804eff5a3f5747ada4ea",
        "MinCount": 1,
        "MaxCount": 1,
        "ImageId": "ami-1",
        "InstanceType": "m5.large",
        "UserData": b"data",
        "IamInstanceProfile": {"Name": "nodes"},
        "TagSpecifications": [
            {"ResourceType": kind, "Tags": pairs}
            for kind in ("instance", "volume", "network-interface")
        ],
        **sent_disk(),
        **sent_nic(),
    }


@pytest.mark.parametrize(
    ("edit", "difference"),
    [
        ({"tags": {"nodesmith.dev/owner": "x", "Name": "x", **dict(reversed(TAGS.items()))}}, {}),
        ({"keyName": "", "placement": None, "monitoring": False, "typo": 1}, {}),
        ({"networkInterfaces": [{"subnetId": "subnet-1", "SecurityGroupIds": ["sg-1"]}]}, {}),
        ({"iam": {"arn": "arn:x", "name": ""}}, {"IamInstanceProfile": {"Arn": "arn:x"}}),
        ({"keyName": "k"}, {"KeyName": "k"}),
        ({"monitoring": True}, {"Monitoring": {"Enabled": True}}),
        ({"ebsOptimized": True}, {"EbsOptimized": True}),
        ({"spotPrice": ""}, {"InstanceMarketOptions": SPOT}),
        (
            {"spotPrice": "0.1"},
            {
                "InstanceMarketOptions": SPOT
                | {"SpotOptions": {"SpotInstanceType": "one-time", "MaxPrice": "0.1"}}
            },
        ),
        *(
            (
                {"spotPrice": "0.1", "instanceMarketOptions": {"marketType": market}},
                {"InstanceMarketOptions": {"MarketType": market}},
            )
            for market in ("spot", "capacity-block", "interruptible-capacity-reservation")
        ),
        ({"instanceMetadataOptions": {"httpTokens": "", "httpPutResponseHopLimit": 0}}, {}),
        (
            {
                "instanceMetadataOptions": {
                    "httpEndpoint": "enabled",
                    "httpTokens": "required",
                    "httpPutResponseHopLimit": 2,
                    "httpProtocolIpv6": "disabled",
                }
            },
            {
                "MetadataOptions": {
                    "HttpEndpoint": "enabled",
                    "HttpTokens": "required",
                    "HttpPutResponseHopLimit": 2,
                    "HttpProtocolIpv6": "disabled",
                }
            },
        ),
        (
            {"cpuOptions": {"coreCount": 4, "threadsPerCore": 1, "amdSevSnp": "enabled"}},
            {"CpuOptions": {"CoreCount": 4, "ThreadsPerCore": 1, "AmdSevSnp": "enabled"}},
        ),
        (
            {"capacityReservation": {"capacityReservationPreference": "open"}},
            {"CapacityReservationSpecification": {"CapacityReservationPreference": "open"}},
        ),
        *(
            (
                {"capacityReservation": {f"capacityReservation{name}": "x"}},
                {
                    "CapacityReservationSpecification": {
                        "CapacityReservationTarget": {f"CapacityReservation{name}": "x"}
                    }
                },
            )
            for name in ("Id", "ResourceGroupArn")
        ),
        (
            {"placement": {"groupId": "g", "partitionNumber": 2}},
            {"Placement": {"GroupId": "g", "PartitionNumber": 2}},
        ),
        (
            {"placement": {"tenancy": "host", "hostId": "h", "affinity": "host"}},
            {"Placement": {"Tenancy": "host", "HostId": "h", "Affinity": "host"}},
        ),
        (disks("anything"), {}),
        (
            disks("/dev/sdf", "/root"),
            {
                "BlockDeviceMappings": [
                    {"DeviceName": name, "Ebs": SENT_EBS} for name in ("/dev/sdf", "/dev/xvda")
                ]
            },
        ),
        (disk(volumeType="io1", iops=100), sent_disk(VolumeType="io1", Iops=100)),
        (disk(throughput=200, snapshotID="s"), sent_disk(Throughput=200, SnapshotId="s")),
        (disk(kmsKeyID="k"), sent_disk(KmsKeyId="k", Encrypted=True)),
        (disk(encrypted=False), sent_disk(Encrypted=False)),
        (disk(deleteOnTermination=False), sent_disk(DeleteOnTermination=False)),
        (nic(deleteOnTermination=False), sent_nic(DeleteOnTermination=False)),
        (
            nic(associatePublicIPAddress=False, description="d"),
            sent_nic(AssociatePublicIpAddress=False, Description="d"),
        ),
        (nic(ipv6AddressCount=1), sent_nic(Ipv6AddressCount=1, PrimaryIpv6=True)),
        (
            nic(ipv6AddressCount=1, primaryIpv6=False),
            sent_nic(Ipv6AddressCount=1, PrimaryIpv6=False),
        ),
        (nic(ipv6PrefixCount=1, primaryIpv6=True, interfaceType=""), {}),
        (
            {
                "networkInterfaces": [
                    NIC,
                    NIC,
                    NIC | {"interfaceType": "efa", "networkCardIndex": 1, "deviceIndex": 0},
                ]
            },
            {
                "NetworkInterfaces": [
                    SENT_NIC,
                    SENT_NIC | {"DeviceIndex": 1},
                    SENT_NIC | {"InterfaceType": "efa", "NetworkCardIndex": 1},
                ]
            },
        ),
    ],
)
def test_fields(edit, difference):
    assert launch(edit) == launch() | difference


def test_the_annotation_places_a_vm_unless_the_class_does():
    annotation = '{"AvailabilityZone": "eu-west-1a", "groupName": "g", "HostId": "h"}'
    placed = {"AvailabilityZone": "eu-west-1a", "GroupName": "g", "HostId": "h"}
    assert launch(annotation=annotation)["Placement"] == placed
    assert launch({"placement": {"groupId": "i"}}, annotation)["Placement"] == {"GroupId": "i"}


@pytest.mark.parametrize(
    "annotation", ["{", "[]", '{"tenancy": "shared"}', pytest.param("[" * 100_000, id="deep")]
)
def test_a_bad_annotation_is_named(annotation):
    with pytest.raises(DriverError, match=PLACEMENT_ANNOTATION):
        launch(annotation=annotation)


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        *(({name: None}, f"missing required field `{name}`") for name in LEAST),
        ({"ami": ""}, "missing required field `ami`"),
        ({"monitoring": "yes"}, "providerSpec.monitoring: Expected `bool`"),
        ({"iam": {}}, "providerSpec.iam: set exactly one"),
        ({"iam": {"name": "a", "arn": "b"}}, "providerSpec.iam: set exactly one"),
        ({"tags": {"kubernetes.io/role/a": "1"}}, "tags: add one whose key starts with kub"),
        ({"tags": TAGS | {"a": 1}}, "providerSpec.tags["),
        ({"tags": TAGS | {"aws:a": ""}}, "'aws:a' is reserved"),
        ({"tags": TAGS | {"a": "x" * 257}}, "tags: 'a' needs"),
        ({"tags": TAGS | {str(n): "" for n in range(47)}}, "tags: EC2 allows 50"),
        (disks(), "providerSpec.blockDevices:"),
        (disks("/root", "/dev/sdb1"), "blockDevices[1].deviceName"),
        (disks("/root", "/dev/sdb\n"), "blockDevices[1].deviceName"),
        (disks("/root", "/dev/xvda"), "blockDevices[1].deviceName: /dev/xvda is the root"),
        (disks("/dev/sdb", "/dev/sdc"), "must be named /root"),
        (disks("/root", "/root"), "2 are named /root"),
        (disk(volumeSize=0), "providerSpec.blockDevices[0].ebs.volumeSize"),
        (disk(volumeType="ssd"), "providerSpec.blockDevices[0].ebs.volumeType"),
        (disk(volumeType="io1"), "providerSpec.blockDevices[0].ebs: volumeType io1 needs iops"),
        (disk(kmsKeyID="k", encrypted=False), "kmsKeyID needs encrypted"),
        (nic(subnetID=""), "providerSpec.networkInterfaces[0]: Object missing required field"),
        (nic(securityGroupIDs=[""]), "providerSpec.networkInterfaces[0].securityGroupIDs[0]"),
        ({"networkInterfaces": [NIC, NIC | {"deviceIndex": 0}]}, "two have the same"),
        ({"cpuOptions": {"coreCount": 2}}, "providerSpec.cpuOptions: set both"),
        ({"placement": {"hostId": "h"}}, "providerSpec.placement: hostId needs"),
        (
            {
                "capacityReservation": {
                    "capacityReservationPreference": "open",
                    "capacityReservationId": "x",
                }
            },
            "providerSpec.capacityReservation: set only one",
        ),
    ],
)
def test_a_mistake_names_its_field(edit, complaint):
    with pytest.raises(DriverError) as caught:
        launch(edit)
    assert caught.value.code is Code.INVALID_ARGUMENT
    assert complaint in str(caught.value)


def test_user_data_has_a_limit():
    launch(user_data=b"x" * 16384)
    with pytest.raises(DriverError, match="userData comes to 16385 bytes"):
        launch(user_data=b"x" * 16385)


@pytest.mark.parametrize(
    "region",
    ["s3", "s3-us-west-2", "a.example#", "eu-west-1.example", "eu-west-1\n", "a@eu-west-1"],
)
def test_a_region_cannot_name_another_host(region):
    with pytest.raises(DriverError, match="not the name of a region"):
        read_site(LEAST | {"region": region})


def test_every_region_that_botocore_knows_is_one():
    session = botocore.session.Session()
    partitions = session.get_available_partitions()
    regions = [name for part in partitions for name in session.get_available_regions("ec2", part)]
    assert len(regions) > 30
    assert [read_site(LEAST | {"region": region}).region for region in regions] == regions


def test_unknown_fields_are_listed():
    spec = LEAST | {"apiVersion": "v1", "typo": 1} | disk(encryptd=True)
    assert unknown_fields(spec) == [
        "providerSpec.blockDevices[0].ebs.encryptd",
        "providerSpec.typo",
    ]


@given(st.text())
def test_a_client_token_fits(uid):
    token = client_token(MachineRef(name="m", uid=uid))
    assert token.isascii()
    assert len(token) <= 64


@given(
    st.sampled_from([*LEAST, "placement", "cpuOptions", "spotPrice"]),
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.text(max_size=3),
        lambda inner: (
            st.lists(inner, max_size=2)
            | st.dictionaries(st.sampled_from(["ebs", "name", "tenancy", *NIC]), inner, max_size=2)
        ),
        max_leaves=4,
    ),
)
def test_any_json_is_read_or_refused_and_never_changed(name, value):
    raw = LEAST | {name: value}
    before = copy.deepcopy(raw)
    try:
        outcome = read_spec(raw).region
    except DriverError as error:
        outcome = error.code
    assert outcome in ("eu-west-1", Code.INVALID_ARGUMENT)
    assert raw == before


def test_the_sample_class():
    sample = samples_of("machines") / "manifests/aws-machine-class.yaml"
    spec = yaml.safe_load(sample.read_text())["providerSpec"]
    assert unknown_fields(spec) == []
    sent = launch(spec)
    assert [disk["DeviceName"] for disk in sent["BlockDeviceMappings"]] == ["/dev/xvda", "/dev/sdb"]
    assert sent["InstanceMarketOptions"] == SPOT
