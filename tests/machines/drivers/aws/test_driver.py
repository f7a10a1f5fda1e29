"""The driver against moto, behind a front that misbehaves as EC2 may."""

import base64
import subprocess
import sys
import traceback
from dataclasses import replace
from datetime import timedelta

import pytest

from nodesmith.machines.conformance import CHECKS
from nodesmith.machines.driver import Code, DriverError
from nodesmith.machines.drivers.aws import driver as driver_module
from nodesmith.machines.drivers.aws import ec2, load
from tests.machines.drivers.aws.front import cut, lagging, lose_reply, passing, refuse, reply

USER_DATA = b"#!/bin/sh\njoin --token abcdef.0123456789abcdef\n"


async def failure(call):
    with pytest.raises(DriverError) as caught:
        await call
    return caught.value


def edited(blueprint, **fields):
    return replace(blueprint, provider_spec={**blueprint.provider_spec, **fields})


def knowing(machine, vm):
    return replace(machine, provider_id=vm.provider_id, last_known_state=vm.last_known_state)


@pytest.fixture
def live(moto, cluster_name):
    return lambda: sorted(
        f"aws:///{moto.region}/{vm['InstanceId']}" for vm in moto.instances(cluster_name)
    )


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
async def test_conformance(check, driver, blueprint, live):
    await check(driver, edited(blueprint, srcAndDstChecksEnabled=False))
    assert live() == []


async def test_an_instance_gets_its_tags_and_user_data(
    driver, blueprint, machine, moto, cluster_name
):
    user_data = b"\x1f\x8b\xff not text"
    created = await driver.create(blueprint, machine, user_data)
    [vm] = moto.instances(cluster_name)
    assert created.provider_id == f"aws:///eu-west-1/{vm['InstanceId']}"
    assert (created.node_name, created.initialized) == (vm["PrivateDnsName"], True)
    assert ("InternalIP", vm["PrivateIpAddress"]) in created.addresses
    ours = {"Name": "worker-1", "nodesmith.dev/owner": "this-operator"}
    assert vm["Tags"] == blueprint.provider_spec["tags"] | ours
    volume_id = vm["BlockDeviceMappings"][0]["Ebs"]["VolumeId"]
    [volume] = moto.ec2.describe_volumes(VolumeIds=[volume_id])["Volumes"]
    assert {tag["Key"]: tag["Value"] for tag in volume["Tags"]} == vm["Tags"]
    stored = moto.ec2.describe_instance_attribute(InstanceId=vm["InstanceId"], Attribute="userData")
    assert base64.b64decode(stored["UserData"]["Value"]) == user_data


async def test_a_lost_reply_is_repeated_word_for_word(driver, blueprint, machine, front, live):
    front.faults["RunInstances"] += [lose_reply, refuse("RequestLimitExceeded", 503), cut]
    vm = await driver.create(blueprint, machine, USER_DATA)
    first, *repeats = front.sent("RunInstances")
    assert repeats == [first] * 3
    assert live() == [vm.provider_id]


@pytest.mark.parametrize("user_data", [USER_DATA, b"renewed"])
async def test_a_successor_finds_a_launch_that_is_not_shown_yet(
    driver, blueprint, machine, front, live, user_data
):
    front.always["RunInstances"] = lose_reply
    assert (await failure(driver.create(blueprint, machine, USER_DATA))).code is Code.UNAVAILABLE
    front.always.clear()
    front.faults["DescribeInstances"] += [lagging] * 3
    vm = await load().create(blueprint, machine, user_data)
    assert len(front.sent("RunInstances")) == ec2.ATTEMPTS + 1
    assert live() == [vm.provider_id]


async def test_an_edited_subnet_launches_no_second_vm(driver, blueprint, machine, moto, live):
    vm = await driver.create(blueprint, machine, USER_DATA)
    subnet = moto.ec2.create_subnet(VpcId=moto.vpc, CidrBlock="10.0.200.0/24")["Subnet"]
    interface = {"subnetID": subnet["SubnetId"], "securityGroupIDs": [moto.security_group]}
    await driver.create(edited(blueprint, networkInterfaces=[interface]), machine, USER_DATA)
    assert live() == [vm.provider_id]


async def test_a_terminated_vm_is_not_returned_as_new(driver, blueprint, machine, live):
    await driver.delete(blueprint, knowing(machine, await driver.create(blueprint, machine, b"x")))
    assert "was terminated" in str(await failure(driver.create(blueprint, machine, b"x")))
    assert live() == []


async def test_a_launch_that_never_shows_is_unavailable(
    driver, blueprint, machine, front, monkeypatch
):
    monkeypatch.setattr(driver_module, "LAG", timedelta(0))
    front.always["DescribeInstances"] = lagging
    assert (await failure(driver.create(blueprint, machine, USER_DATA))).code is Code.UNAVAILABLE


async def test_a_young_vm_that_is_not_shown_is_not_gone(
    driver, blueprint, machine, front, monkeypatch
):
    known = knowing(machine, await driver.create(blueprint, machine, USER_DATA))
    front.always = {"DescribeInstances": lagging, "TerminateInstances": lagging}
    for call in (load().status, load().initialize, load().delete):
        assert (await failure(call(blueprint, known))).code is Code.UNAVAILABLE
    monkeypatch.setattr(driver_module, "LAG", timedelta(0))
    assert (await failure(driver.status(blueprint, known))).code is Code.NOT_FOUND
    await driver.delete(blueprint, known)


async def test_delete_waits_for_an_unanswered_launch(driver, blueprint, machine, front, live):
    front.faults["RunInstances"] += [lose_reply, refuse("InsufficientInstanceCapacity", 500)]
    await failure(driver.create(blueprint, machine, USER_DATA))
    front.always["DescribeInstances"] = lagging
    assert (await failure(driver.delete(blueprint, machine))).code is Code.UNAVAILABLE
    front.always.clear()
    front.faults["DescribeInstances"] += [lagging]
    await driver.delete(blueprint, machine)
    assert live() == []


@pytest.mark.parametrize(
    ("fault", "code", "attempts"),
    [
        (refuse("InsufficientInstanceCapacity", 500), Code.RESOURCE_EXHAUSTED, 1),
        (refuse("VcpuLimitExceeded"), Code.RESOURCE_EXHAUSTED, 1),
        (refuse("RequestLimitExceeded", 503), Code.UNAVAILABLE, ec2.ATTEMPTS),
        (refuse("UnauthorizedOperation", 403), Code.INTERNAL, 1),
    ],
)
async def test_a_refused_launch_does_not_hold_up_deletion(
    driver, blueprint, machine, front, live, fault, code, attempts
):
    front.always["RunInstances"] = fault
    assert (await failure(driver.create(blueprint, machine, USER_DATA))).code is code
    assert len(front.sent("RunInstances")) == attempts
    await driver.delete(blueprint, machine)
    assert live() == []


@pytest.mark.parametrize(
    "fault",
    [
        cut,
        refuse("InternalError", 500),
        refuse("RequestLimitExceeded", 503),
        reply("<html><body>Please sign in</body></html>"),
        reply("<DescribeInstancesResponse><reservationSet>"),
        reply(""),
        reply("Not Found", 404),
        reply("<html><body>Not Found</body></html>", 404),
        reply("", 502),
    ],
)
async def test_no_answer_is_never_absence(driver, blueprint, machine, front, fault):
    front.always = {"DescribeInstances": fault}
    known = replace(machine, provider_id="aws:///eu-west-1/i-0123")
    calls = [
        call(blueprint, ref) for call in (driver.status, driver.delete) for ref in (machine, known)
    ]
    for call in (*calls, driver.list(blueprint)):
        assert (await failure(call)).code is Code.UNAVAILABLE
    front.always = {"TerminateInstances": fault}
    assert (await failure(driver.delete(blueprint, known))).code is Code.UNAVAILABLE


async def test_each_attempt_passes_the_guard(driver, blueprint, machine, front, live):
    def guard():
        if front.sent("RunInstances"):
            raise PermissionError

    front.faults["RunInstances"] += [refuse("RequestLimitExceeded", 503)]
    with pytest.raises(PermissionError):
        await driver.create(replace(blueprint, guard=guard), machine, USER_DATA)
    assert (len(front.sent("RunInstances")), live()) == (1, [])


async def test_a_list_is_whole_or_fails(driver, blueprint, machine, front, live, monkeypatch):
    for number in range(3):
        await driver.create(blueprint, replace(machine, uid=f"{machine.uid}{number}"), USER_DATA)
    monkeypatch.setattr(ec2, "PAGE_SIZE", 2)
    assert sorted(vm.provider_id for vm in await driver.list(blueprint)) == live()
    assert "NextToken" in front.sent("DescribeInstances")[-1]
    front.faults["DescribeInstances"] += [passing]
    front.always["DescribeInstances"] = cut
    assert (await failure(driver.list(blueprint))).code is Code.UNAVAILABLE
    front.always["DescribeInstances"] = reply("<R><reservationSet/><nextToken>1</nextToken></R>")
    assert "circle" in str(await failure(driver.list(blueprint)))


async def test_wildcards_stay_text(driver, blueprint, machine, front, live):
    vm = await driver.create(blueprint, machine, USER_DATA)
    for name in ("*", "worker-?", "worker-[1]"):
        await driver.delete(blueprint, replace(machine, name=name))
    asked = [form["Filter.1.Value.1"] for form in front.sent("DescribeInstances")[-3:]]
    assert asked == [r"\*", r"worker-\?", "worker-[1]"]
    any_cluster = {"kubernetes.io/cluster/*": "1", "kubernetes.io/role/*": "1"}
    assert await driver.list(edited(blueprint, tags=any_cluster)) == []
    assert live() == [vm.provider_id]


async def test_a_namesake_of_another_operator_is_left_alone(driver, blueprint, machine, live):
    theirs = await driver.create(replace(blueprint, owner="other"), machine, USER_DATA)
    ours = replace(machine, uid="ours")
    assert (await failure(driver.status(blueprint, ours))).code is Code.NOT_FOUND
    await driver.delete(blueprint, ours)
    assert live() == [theirs.provider_id]


async def test_a_vm_without_an_owner_is_taken_over(driver, blueprint, machine, moto):
    vm = await driver.create(blueprint, machine, USER_DATA)
    instance_id = vm.provider_id.rpartition("/")[2]
    moto.ec2.delete_tags(Resources=[instance_id], Tags=[{"Key": "nodesmith.dev/owner"}])
    moto.ec2.stop_instances(InstanceIds=[instance_id])
    assert (await driver.status(blueprint, replace(machine, uid="x"))).provider_id == vm.provider_id
    assert [listed.owner for listed in await driver.list(blueprint)] == [""]


@pytest.mark.parametrize(
    "edit",
    [
        {"region": "us-east-2"},
        {"tags": {"kubernetes.io/cluster/renamed": "1", "kubernetes.io/role/node": "1"}},
        {"blockDevices": "broken"},
    ],
)
async def test_an_edited_class_strands_no_vm(driver, blueprint, machine, live, edit):
    known = knowing(machine, await driver.create(blueprint, machine, USER_DATA))
    assert (await driver.status(edited(blueprint, **edit), known)).provider_id == known.provider_id
    await driver.delete(edited(blueprint, **edit), known)
    assert live() == []


async def test_initialize_turns_the_check_off_once(
    driver, blueprint, machine, front, moto, cluster_name
):
    router = edited(blueprint, srcAndDstChecksEnabled=False)
    vm = await driver.create(router, machine, USER_DATA)
    assert not vm.initialized
    for _ in range(2):
        await driver.initialize(router, knowing(machine, vm))
    assert len(front.sent("ModifyNetworkInterfaceAttribute")) == 1
    assert moto.instances(cluster_name)[0]["NetworkInterfaces"][0]["SourceDestCheck"] is False


async def test_an_unanswered_prefix_request_is_not_repeated(driver, blueprint, machine, front):
    [interface] = blueprint.provider_spec["networkInterfaces"]
    prefixed = edited(blueprint, networkInterfaces=[interface | {"ipv6PrefixCount": 2}])
    vm = await driver.create(prefixed, machine, USER_DATA)
    front.always["AssignIpv6Addresses"] = cut
    await failure(driver.initialize(prefixed, knowing(machine, vm)))
    assert [form["Ipv6PrefixCount"] for form in front.sent("AssignIpv6Addresses")] == ["2"]


@pytest.mark.parametrize(
    ("edit", "field"),
    [
        ({"ami": "ami-00000000"}, "providerSpec.ami"),
        (
            {"networkInterfaces": [{"subnetID": "subnet-0", "securityGroupIDs": ["sg-0"]}]},
            "providerSpec.networkInterfaces[].s",
        ),
    ],
)
async def test_what_ec2_lacks_is_blamed_on_its_field(driver, blueprint, machine, edit, field):
    error = await failure(driver.create(edited(blueprint, **edit), machine, USER_DATA))
    assert error.code is Code.INVALID_ARGUMENT
    assert str(error).startswith(field)


async def test_secrets_that_aws_quotes_are_redacted(driver, blueprint, machine, front, moto):
    quoted = [*moto.credentials.values(), USER_DATA.decode(), base64.b64encode(USER_DATA).decode()]
    front.always["RunInstances"] = refuse("AuthFailure", 401, " ".join(quoted))
    error = await failure(driver.create(blueprint, machine, USER_DATA))
    assert str(error).count("[redacted]") == 4
    logged = "".join(traceback.format_exception(error))
    assert [secret for secret in quoted if secret in logged] == []


def python(code):
    command = [sys.executable, "-c", f"import sys\n{code}"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_loading_leaves_boto3_to_a_thread():
    result = python(
        "from importlib.metadata import entry_points\n"
        "entry_points(group='nodesmith.drivers')['AWS'].load()()\n"
        "print('botocore' in sys.modules)"
    )
    assert result.stdout == "False\n"


def test_without_boto3_the_extra_is_named():
    result = python(
        "sys.modules['boto3'] = None\nfrom nodesmith.machines.drivers.aws import load\nload()"
    )
    assert "DriverError: provider AWS needs boto3" in result.stderr
    assert "nodesmith[aws]" in result.stderr
