"""Kernel arguments on the real API server. The tests report for the nodes' agents."""

import contextlib
import dataclasses

import pytest
from prometheus_client import REGISTRY

from nodesmith.kube.cache import open_cache
from nodesmith.kube.core import ConfigMap, Node
from nodesmith.kube.errors import UnknownStateError
from nodesmith.kube.meta import Key
from nodesmith.kube.snapshot import Snapshot
from nodesmith.runtime.context import open_context
from nodesmith.runtime.footprint import Departure
from nodesmith.tuning.api import Profile, Tuned
from nodesmith.tuning.controllers.policy import Policy
from nodesmith.tuning.kernel import controller
from nodesmith.tuning.kernel.home import Home
from nodesmith.tuning.kernel.published import GENERATED_BY_ANNOTATION, unwrap
from nodesmith.tuning.openshift import ClusterOperator, MachineConfig, MachineConfigPool
from nodesmith.tuning.pools import ROLE_LABEL
from nodesmith.tuning.release import release
from nodesmith.tuning.settings import TuningSettings
from tests.support.builders import rule
from tests.support.openshift import install_openshift_crds, pool_body
from tests.support.waiting import eventually, until_equal

KERNEL = "KernelArguments"
RT = {"node-role.kubernetes.io/rt": ""}


@contextlib.asynccontextmanager
async def operating(rig, release_version="1"):
    async with (
        rig.signed_in(rig.namespace) as client,
        rig.operating(client, release_version=release_version, stock_folders=()),
    ):
        yield


async def ask(rig, cmdline, role="rt"):
    by_pool = rule(role, machineConfigLabels={ROLE_LABEL: role})
    await rig.apply(role, by_pool, profiles={role: f"[bootloader]\ncmdline={cmdline}\n"})


def writes(rig, resource):
    found = rig.writes(rig.namespace)
    return [w.verb for w in found if w.resource == resource and "stock" not in (w.name or "")]


async def test_a_config_map_changes_only_when_the_whole_pool_asks_for_it(rig):
    async def arguments():
        found = await rig.get(ConfigMap, "nto-mc-rt")
        return found and unwrap(found).spec.kernel_arguments

    for name in "ab":
        await rig.add_node(name, RT)
    await ask(rig, "a=1")
    async with operating(rig):
        await rig.report("a", "a=1")
        await rig.until_condition("rt", KERNEL, "False", "waits for b")
        await rig.report("b", "a=9")
        await rig.until_condition("default", "Degraded", "True", "ProfileConflict")
        assert REGISTRY.get_sample_value("nto_degraded_info") == 1
        assert await arguments() is None
        await rig.report("b", "a=1")
        published = await rig.until_condition("rt", KERNEL, "True", "Pool rt has `a=1`")
        await rig.until_condition("default", "Degraded", "False")
        assert await arguments() == ("a=1",)

    # The repair shows that the restarted operator has looked at the pool.
    await rig.patch(ConfigMap, "nto-mc-rt", {"metadata": {"labels": None}})
    async with operating(rig):
        await eventually(lambda: "patch" in writes(rig, "configmaps"))
    assert (await rig.condition("rt", KERNEL)) == published

    async with operating(rig, release_version="2"):
        await rig.until_condition("rt", KERNEL, "False", "waits for a, b")
        for name in "ab":
            await rig.report(name, "a=1 stock=new", holding="2,rt:")
        await rig.until_condition("rt", KERNEL, "False", "HeldAfterUpgrade")

        await rig.apply("rt", profiles={"rt": "an edit that went wrong"})
        await rig.until_condition("rt", "Valid", "False")
        await until_equal(lambda: rig.condition("rt", KERNEL), None)
        await ask(rig, "a=2")
        for name in "ab":
            await rig.report(name, "a=2", holding="a=2")
        await until_equal(arguments, ("a=2",))

        for name in "ab":
            await rig.client.delete(Node, Key(name))
        await until_equal(lambda: rig.condition("rt", KERNEL), None)
        await rig.patch(Tuned, "default", {"spec": {"managementState": "Removed"}})
        await rig.until_condition("default", KERNEL, "True", "ConfigMap nto-mc-rt")
        await until_equal(lambda: writes(rig, "configmaps"), ["create", "patch", "patch"])
        await rig.delete(Tuned, "rt")
        await until_equal(arguments, None)
        await until_equal(lambda: rig.condition("default", KERNEL), None)


@pytest.mark.parametrize("behind", ["nodes", "Tuneds"])
async def test_a_cache_that_is_behind_publishes_nothing(rig, behind):
    await rig.add_node("a", RT)
    await ask(rig, "a=1")
    async with operating(rig):
        await rig.report("a", "a=1")
        await rig.until_condition("rt", KERNEL, "True")
    await rig.delete(ConfigMap, "nto-mc-rt")
    stale = Snapshot([o for kind in (Node, Tuned, Profile) for o in await rig.client.list(kind)])
    await (rig.report("a", "a=2") if behind == "nodes" else ask(rig, "a=2"))

    async with open_cache(rig.client) as cache, open_context(rig.client, cache, "test") as live:
        context = dataclasses.replace(live, cache=stale)
        policy = Policy(stale, TuningSettings(namespace=rig.namespace, stock_folders=()))
        reconcile = controller.KernelReconciler(context, policy, Home(context, rig.namespace))
        with pytest.raises(UnknownStateError, match=f"the {behind} .*have changed"):
            await reconcile(Key("pools"))
    assert await rig.get(ConfigMap, "nto-mc-rt") is None


async def test_a_pool_whose_config_map_is_refused_hurts_no_other(rig):
    for name, role in (("a", "Not_A_Name"), ("b", "rt")):
        await rig.add_node(name, {f"node-role.kubernetes.io/{role}": ""})
        by_pool = rule(name, machineConfigLabels={ROLE_LABEL: role})
        await rig.apply(name, by_pool, profiles={name: "[main]"})
    async with operating(rig):
        await rig.report("a", "x")
        await rig.until_condition("a", KERNEL, "False", "PublishFailed")
        await rig.report("b", "x")
        await rig.until_condition("b", KERNEL, "True")


async def test_machine_configs_are_kept_repaired_and_pruned(spare_rig):
    rig, client = spare_rig, spare_rig.client
    await install_openshift_crds(client)
    await client.create(MachineConfigPool, pool_body("rt"))
    for name, annotations in (("theirs", {}), ("stale", {GENERATED_BY_ANNOTATION: "0"})):
        metadata = {"name": f"50-nto-{name}", "annotations": annotations}
        await client.create(MachineConfig, {"metadata": metadata})
    await rig.add_node("a", RT)
    await ask(rig, "a=1")

    async def configs():
        return {
            each.name: (each.metadata.labels, each.spec.kernel_arguments)
            for each in await client.list(MachineConfig)
        }

    theirs = {"50-nto-theirs": ({}, ())}
    expected = theirs | {"50-nto-rt": ({ROLE_LABEL: "rt"}, ("b", 'a="1 2"', "b"))}
    async with operating(rig):
        await rig.report("a", 'b a="1 2" b')
        await until_equal(configs, expected)
        edit = {"metadata": {"labels": {ROLE_LABEL: "worker", "more": ""}}}
        await client.patch(MachineConfig, Key("50-nto-rt"), edit)
        await until_equal(configs, expected)

    async with operating(rig):
        await client.create(MachineConfigPool, pool_body("more", "rt"))
        reason = "MCLabelsAcrossMCPs"
        await rig.until_condition("node-tuning", "Degraded", "True", reason, kind=ClusterOperator)
        await eventually(lambda: _warned(rig, "Pools more, rt"))
        await client.delete(MachineConfigPool, Key("more"))
        await rig.until_condition("rt", KERNEL, "True")
    assert sorted(writes(rig, "machineconfigs")) == ["create", "delete", "patch"]

    warnings = []
    await release(rig.namespace, Departure(client, None, 1.0, True, print, warnings.append))
    assert "MachineConfig 50-nto-rt" in warnings[-1]
    assert await configs() == expected

    async with operating(rig):
        await rig.delete(Tuned, "rt")
        await until_equal(configs, theirs)


async def _warned(rig, text):
    return any(text in message for message in await rig.warnings())
