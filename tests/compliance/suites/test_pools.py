"""Fixes for nodes, on a cluster with stand-ins for OpenShift's APIs."""

import asyncio
import itertools
import json
from typing import ClassVar

import pytest

from nodesmith.compliance import marks
from nodesmith.compliance.api import ComplianceSuite
from nodesmith.compliance.controllers import remediation as controller
from nodesmith.compliance.release import resume_pools
from nodesmith.compliance.remediation.pools import GROUP, MachineConfigPool, hold_patch
from nodesmith.compliance.settings import ComplianceSettings
from nodesmith.disruption.policy import api as policy
from nodesmith.kube.cache import open_cache
from nodesmith.kube.core import Event, Node
from nodesmith.kube.meta import Json, Key, Object, Resource, controller_reference, to_json
from nodesmith.kube.scope import collection_path
from nodesmith.kube.tasks import background, race
from nodesmith.runtime.brake import Brake
from nodesmith.runtime.context import open_context
from tests.compliance.bundles.rig import install_crds
from tests.compliance.suites.builders import remediation, suite
from tests.support.builders import node_body, schemaless_crd
from tests.support.proxy import faulty_proxy, refusal
from tests.support.waiting import until_equal


class MachineConfig(Object):
    resource: ClassVar = Resource(f"{GROUP}/v1", "MachineConfig", "machineconfigs", False)
    spec: Json = {}


class KubeletConfig(Object):
    resource: ClassVar = Resource(f"{GROUP}/v1", "KubeletConfig", "kubeletconfigs", False)
    spec: Json = {}


def role(name):
    return {f"node-role.kubernetes.io/{name}": ""}


def scan_of(name):
    return {"name": name, "nodeSelector": role(name)}


def node_fix(kind, name, scan, **spec):
    fix = {"apiVersion": f"{GROUP}/v1", "kind": kind.resource.kind, "spec": spec}
    return remediation(name, fix, scan=scan, suite="s")


STAND_INS = (MachineConfigPool, MachineConfig, KubeletConfig)


@pytest.fixture(scope="module")
def _stand_ins(cluster):
    """They go again, or the cluster would pass for OpenShift in later tests."""
    crds = [*(schemaless_crd(kind.resource) for kind in STAND_INS), policy.DEFINITION.manifest()]
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    text = "\n".join(json.dumps(head | crd) for crd in crds)
    install_crds(cluster, text)
    yield
    cluster.kubectl("delete", "-f-", stdin=text)


@pytest.fixture
async def rig(_stand_ins, idle_rig, client):
    for name, paused in (("worker", False), ("master", True)):
        spec = {"nodeSelector": {"matchLabels": role(name)}, "paused": paused}
        await client.create(MachineConfigPool, {"metadata": {"name": name}, "spec": spec})
    yield idle_rig
    await idle_rig.stop()
    for kind in (*STAND_INS, policy.NodePolicy):
        await client.request("DELETE", collection_path(kind.resource, ""))
    if node := await client.find(Node, "a"):
        await client.delete(Node, node.key)


async def pauses(rig):
    pools = await rig.client.list(MachineConfigPool)
    return {pool.name: (pool.spec.paused, pool.is_held_for(rig.namespace)) for pool in pools}


AT_REST = {"worker": (False, False), "master": (True, False)}


def node_writes(rig):
    return [
        (write.verb, write.resource)
        for write in rig.plane.writes()
        if write.user.endswith(f":{rig.namespace}:operator")
        and write.resource.startswith(("machineconfig", "kubeletconfig"))
        and write.code < 300
    ]


async def test_fixes_get_their_pools_names_and_a_persons_pause_stays(rig):
    client = rig.client
    theirs = await client.create(KubeletConfig, {"metadata": {"name": "theirs"}, "spec": {"a": 1}})
    generated = "99-master-generated-kubelet-10"
    owners = [to_json(controller_reference(theirs))]
    await client.create(MachineConfig, {"metadata": {"name": generated, "ownerReferences": owners}})
    sources = [{"name": name} for name in ("00-master", generated, "99-master-generated-kubelet-9")]
    patch = {"spec": {"configuration": {"source": sources}}}
    await client.patch(MachineConfigPool, Key("master"), patch)
    await rig.add(
        suite("s", scan_of("worker"), scan_of("master"), "all"),
        node_fix(MachineConfig, "worker-audit", "worker", kernelArguments=["audit=1"]),
        node_fix(KubeletConfig, "worker-port", "worker", kubeletConfig={"readOnlyPort": 0}),
        node_fix(KubeletConfig, "worker-qps", "worker", kubeletConfig={"eventRecordQPS": 0}),
        node_fix(KubeletConfig, "master-port", "master", kubeletConfig={"readOnlyPort": 0}),
        node_fix(MachineConfig, "all-audit", "all"),
    )
    await rig.annotate(ComplianceSuite, "s", marks.APPLY_REMEDIATIONS)
    await rig.start()
    for name in ("worker", "master", "all"):
        await rig.finish_scan(name)
    await rig.until(ComplianceSuite, "s", lambda found: found.metadata.annotations, {})
    assert await pauses(rig) == AT_REST
    await rig.until_state("all-audit", "Error", "no MachineConfigPool")
    await rig.until_state("master-port", "Applied")

    made = await client.get(MachineConfig, "75-worker-audit")
    assert made.metadata.labels[f"{GROUP}/role"] == "worker"
    assert {found.name: found.spec for found in await client.list(KubeletConfig)} == {
        "theirs": {"a": 1, "kubeletConfig": {"readOnlyPort": 0}},
        "compliance-operator-kubelet-worker": {
            "kubeletConfig": {"readOnlyPort": 0, "eventRecordQPS": 0},
            "machineConfigPoolSelector": {"matchLabels": {f"pools.operator.{GROUP}/worker": ""}},
        },
    }
    await rig.check_restart_writes_nothing()

    for name in ("worker-audit", "worker-port", "worker-qps"):
        await rig.set_apply(name, False)
        await rig.until_state(name, "NotApplied")
    assert await client.find(MachineConfig, "75-worker-audit") is None
    assert len(await client.list(KubeletConfig)) == 2

    await rig.stop()
    await client.patch(MachineConfigPool, Key("worker"), hold_patch(rig.namespace))
    await resume_pools(client, rig.namespace)
    assert await pauses(rig) == AT_REST

    await check_a_policy_holds_the_pool(rig)
    await check_a_pause_holds_the_pool(rig)


async def until_told(rig, start, text):
    async def is_told():
        events = await rig.client.list(Event)
        return any(
            each.message.startswith(start) and text in each.message
            for each in events
            if each.reason == "DisruptionNotAllowed"
        )

    await until_equal(is_told, True)


async def check_a_policy_holds_the_pool(rig):
    async def allow(count):
        spec = {"nodeSelector": {}, "disruption": {"maxUnavailable": count}}
        await client.apply(policy.NodePolicy, {"metadata": {"name": "all"}, "spec": spec})

    client, closed = rig.client, "NodePolicy all allows no disruption"
    await client.create(Node, node_body("a", role("worker")))
    await allow(0)
    await rig.add(node_fix(KubeletConfig, "worker-pods", "worker", kubeletConfig={"maxPods": 9}))
    before = len(node_writes(rig))
    await rig.annotate(ComplianceSuite, "s", marks.APPLY_REMEDIATIONS)
    await rig.start()
    for name in ("worker-audit", "worker-pods"):
        await rig.until_state(name, "Pending", closed)
    await until_told(rig, "applying it", closed)
    await rig.check_restart_writes_nothing()
    assert node_writes(rig)[before:] == []

    # What has piled up goes out in one rollout.
    await allow(1)
    pool = ("patch", "machineconfigpools")
    await until_equal(lambda: node_writes(rig)[before:].count(pool), 2)
    first, *fixes, last = node_writes(rig)[before:]
    assert (first, last) == (pool, pool)
    assert sorted(fixes) == [("create", "machineconfigs"), ("patch", "kubeletconfigs")]
    assert await pauses(rig) == AT_REST

    # A batch that was cut short leaves its pool paused, and taking a fix back reboots too.
    await rig.stop()
    await allow(0)
    await client.patch(MachineConfigPool, Key("worker"), hold_patch(rig.namespace))
    await rig.set_apply("worker-audit", False)
    await rig.start()
    await rig.until_state("worker-audit", "Applied", closed)
    await until_told(rig, "it stays paused", closed)
    await rig.check_restart_writes_nothing()
    assert (await pauses(rig))["worker"] == (True, True)
    assert await client.find(MachineConfig, "75-worker-audit")
    await client.delete(policy.NodePolicy, Key("all"))
    await until_equal(lambda: pauses(rig), AT_REST)
    assert await client.find(MachineConfig, "75-worker-audit") is None
    await rig.stop()


async def check_a_pause_holds_the_pool(rig):
    brake = Brake()
    brake.set("paused for lunch")
    client = rig.operator.lane(write_guard=brake.check, report_guard=lambda: None)
    await rig.client.patch(MachineConfigPool, Key("worker"), hold_patch(rig.namespace))
    await rig.set_apply("worker-audit", True)
    async with (
        open_cache(client) as cache,
        open_context(client, cache, "test", brake) as context,
        background(controller.run(context, ComplianceSettings(namespace=rig.namespace))),
    ):
        await rig.until_state("worker-audit", "Pending", "lunch")
        await until_told(rig, "it stays paused", "lunch")
        assert (await pauses(rig))["worker"] == (True, True)
        assert await rig.client.find(MachineConfig, "75-worker-audit") is None
        brake.set("")
        await rig.until_state("worker-audit", "Applied")
        await until_equal(lambda: pauses(rig), AT_REST)


async def live_one_write_at_a_time(rig, proxy):
    """Run operators that each die at their second write."""
    while True:
        writes, dead = itertools.count(), asyncio.Event()

        def intercept(seen, writes=writes, dead=dead):
            if "watch" in seen.query:
                return proxy.lull()
            if seen.method != "GET" and "/events" not in seen.path and next(writes):
                dead.set()
                return refusal(503)
            return None

        proxy.intercept = intercept
        await race(rig.run(proxy.client), dead.wait())


async def test_a_crash_after_every_write_still_pauses_the_pool_once_around_all_fixes(rig):
    fixes = ("worker-a", "worker-a-1", "worker-b")
    await rig.add(suite("s", scan_of("worker")))
    await rig.add(*(node_fix(MachineConfig, name, "worker") for name in fixes))
    await rig.start()
    await rig.finish_scan("worker")
    await rig.until_phase(ComplianceSuite, "s", "DONE")
    await rig.stop()
    await rig.annotate(ComplianceSuite, "s", marks.APPLY_REMEDIATIONS)
    async with (
        faulty_proxy(rig.operator) as proxy,
        background(live_one_write_at_a_time(rig, proxy)),
    ):
        await rig.until(ComplianceSuite, "s", lambda found: found.metadata.annotations, {})
    assert await pauses(rig) == AT_REST
    pool, fix = ("patch", "machineconfigpools"), ("create", "machineconfigs")
    await until_equal(lambda: node_writes(rig), [pool, fix, fix, fix, pool])

    # Even with nothing left to say why it was paused.
    await rig.client.patch(MachineConfigPool, Key("worker"), hold_patch(rig.namespace))
    await rig.delete(ComplianceSuite, "s")
    await rig.start()
    await until_equal(lambda: pauses(rig), AT_REST)
