import asyncio
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import entry_points

import pytest

from nodesmith.kube.tasks import forever
from nodesmith.machines.conformance import CHECKS
from nodesmith.machines.driver import ENTRY_POINT_GROUP, Blueprint, Code, DriverError, MachineRef
from nodesmith.sandbox.cloud import open_cloud
from nodesmith.sandbox.cloud.driver import SandboxDriver, loopback_origin
from tests.support.waiting import eventually, until_equal

DRIVER = SandboxDriver()
MACHINE = MachineRef(name="a", uid="1")


@pytest.fixture
async def cloud():
    async with open_cloud() as cloud:
        yield cloud


def blueprint_of(cloud, **provider_spec):
    secret = {key: value.encode() for key, value in cloud.secret_data.items()}
    return Blueprint(name="small", provider_spec=provider_spec, secret=secret, owner="us")


async def failure_of(call):
    with pytest.raises(DriverError) as caught:
        await call
    return caught.value


@pytest.mark.parametrize("needs_initialize", [False, True])
@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
async def test_conformance(cloud, check, needs_initialize):
    await check(DRIVER, blueprint_of(cloud, needsInitialize=needs_initialize))


def test_the_entry_point_gives_the_driver():
    assert entry_points(group=ENTRY_POINT_GROUP)["Sandbox"].load() is SandboxDriver


async def test_the_cloud_remembers_every_vm_and_call(cloud):
    blueprint = blueprint_of(cloud, nodeName="other")
    orphan = cloud.add("orphan", created=datetime(2020, 1, 1, tzinfo=UTC))
    made = await DRIVER.create(blueprint, MACHINE, b"\xffdata")
    vm = cloud.vms[made.provider_id]
    assert (made.node_name, vm.uid, vm.owner, vm.user_data) == ("other", "1", "us", b"\xffdata")
    await DRIVER.delete(blueprint, MACHINE)
    [listed] = await DRIVER.list(blueprint)
    assert (listed.machine_name, listed.owner, listed.created) == ("orphan", "", orphan.created)
    assert cloud.history == [orphan, vm]
    assert cloud.calls == [("create", "a"), ("delete", "a"), ("list", "")]


@pytest.mark.parametrize(("hook", "vms"), [("before", 0), ("after", 1)])
@pytest.mark.parametrize(
    ("error", "code"),
    [
        (DriverError(Code.RESOURCE_EXHAUSTED, "no room"), Code.RESOURCE_EXHAUSTED),
        (ConnectionError(), Code.UNAVAILABLE),
    ],
)
async def test_a_hook_fails_a_call_before_or_after_its_work(cloud, hook, vms, error, code):
    async def fail(operation, machine_name):
        raise error

    setattr(cloud, hook, fail)
    assert (await failure_of(DRIVER.create(blueprint_of(cloud), MACHINE, b""))).code is code
    assert len(cloud.vms) == vms


async def test_a_paused_call_does_its_work_after_the_caller_has_gone(cloud):
    resume = asyncio.Event()
    cloud.before = lambda *_: resume.wait()
    call = asyncio.create_task(DRIVER.create(blueprint_of(cloud), MACHINE, b""))
    await eventually(lambda: cloud.calls)
    call.cancel()
    await asyncio.wait([call])
    assert not cloud.vms
    resume.set()
    await eventually(lambda: cloud.vms)


async def test_a_cloud_closes_on_a_paused_call_and_then_is_unavailable():
    async with open_cloud() as cloud:
        cloud.before = lambda *_: forever()
        paused = asyncio.create_task(failure_of(DRIVER.status(blueprint_of(cloud), MACHINE)))
        await eventually(lambda: cloud.calls)
    assert (await paused).code is Code.UNAVAILABLE


async def test_a_broken_hook_ends_the_block():
    async def broken(operation, machine_name):
        raise AssertionError("not expected")

    async def call():
        async with open_cloud() as cloud:
            cloud.before = broken
            await DRIVER.list(blueprint_of(cloud))

    with pytest.raises(AssertionError, match="not expected"):
        await call()


async def test_a_vm_is_on_from_its_initialization_to_its_deletion():
    on = set()

    async def boot(vm):
        on.add(vm.machine_name)
        try:
            await forever()
        finally:
            on.remove(vm.machine_name)

    async with open_cloud(boot) as cloud:
        blueprint = blueprint_of(cloud, needsInitialize=True)
        cloud.add("silent", provider_spec={"neverJoins": True})
        cloud.add("plain")
        assert not (await DRIVER.create(blueprint, MACHINE, b"")).initialized
        assert on == {"plain"}
        await DRIVER.initialize(blueprint, MACHINE)
        await until_equal(lambda: on, {"plain", "a"})
        await DRIVER.delete(blueprint, MACHINE)
        assert on == {"plain"}
    assert not on


@pytest.mark.parametrize(
    ("secret", "spec", "code", "named"),
    [
        ({"token": b"wrong"}, {}, Code.UNAUTHENTICATED, "`token`"),
        ({"token": b"two\nlines"}, {}, Code.INVALID_ARGUMENT, "`token`"),
        ({"endpoint": b""}, {}, Code.INVALID_ARGUMENT, "`endpoint`"),
        ({"endpoint": b"nonsense"}, {}, Code.INVALID_ARGUMENT, "loopback"),
        ({}, {"nodeLables": {}}, Code.INVALID_ARGUMENT, "nodeLables"),
        ({}, {"neverJoins": "yes"}, Code.INVALID_ARGUMENT, "neverJoins"),
        ({}, {"nics": [{"interface": "../x"}]}, Code.INVALID_ARGUMENT, "interface must be like"),
        ({}, {"nics": [{}, {}]}, Code.INVALID_ARGUMENT, "both be 0000:3b:00.0"),
    ],
)
async def test_a_bad_class_is_refused_with_the_cause(cloud, secret, spec, code, named):
    blueprint = blueprint_of(cloud, **spec)
    blueprint = replace(blueprint, secret=blueprint.secret | secret)
    error = await failure_of(DRIVER.create(blueprint, MACHINE, b""))
    assert (error.code, named in str(error), cloud.history) == (code, True, [])


@pytest.mark.parametrize(
    "endpoint",
    [
        "http://192.0.2.1:80",
        "http://cloud.invalid:80",
        "http://127.0.0.1.invalid:80",
        "http://127.0.0.1:80@cloud.invalid",
        "http://127.0.0.1:80/path",
        "http://127.0.0.1:99999",
        "http://127.0.0.1",
        "ftp://127.0.0.1:80",
        "http://[",
    ],
)
def test_only_a_plain_loopback_address_is_an_endpoint(endpoint):
    assert loopback_origin("http://127.0.0.1:80/") == "http://127.0.0.1:80"
    with pytest.raises(DriverError, match="loopback"):
        loopback_origin(endpoint)


def test_only_the_sandboxs_disks_have_ids():
    volumes = [
        {"csi": {"driver": "disk.sandbox.nodesmith.dev", "volumeHandle": "disk-1"}},
        {"csi": {"driver": "other.example", "volumeHandle": "disk-2"}},
    ]
    assert DRIVER.volume_ids(volumes) == ["disk-1"]
