"""Uninstalling in the middle of a scan."""

from nodesmith.compliance import marks
from nodesmith.compliance.api import ComplianceSuite
from nodesmith.compliance.release import release
from nodesmith.compliance.scans.kinds import Claim, ScanPod
from nodesmith.kube.core import ConfigMap
from nodesmith.runtime.footprint import Departure
from tests.compliance.scans.test_controller import replicas


async def test_pods_stop_results_stay_and_a_later_operator_goes_on(rig):
    done, busy = await rig.add_nodes(2)
    await rig.add_scan()
    finalizers = [marks.SUITE_FINALIZER, "example.test/theirs"]
    metadata = {"name": "suite", "namespace": rig.namespace, "finalizers": finalizers}
    await rig.client.create(ComplianceSuite, {"metadata": metadata, "spec": {"scans": []}})
    async with rig.operator():
        await rig.reaches("RUNNING")
        await rig.finish(done)

    await release(rig.namespace, Departure(rig.client, None, 5, False, print, print))
    [suite], [claim] = await rig.all(ComplianceSuite), await rig.all(Claim)
    assert suite.metadata.finalizers == ("example.test/theirs",)
    assert (await rig.scan()).metadata.finalizers == ()
    assert all(pod.is_finished for pod in await rig.all(ScanPod))
    assert await replicas(rig) == 0
    assert await rig.names(ConfigMap, marks.RESULT) == [f"s-{done}-pod"]
    assert claim.metadata.deletion_timestamp is None

    async with rig.operator():
        await rig.finish(busy)
        assert await replicas(rig) == 1
        await rig.aggregate()
        await rig.reaches("DONE", result="COMPLIANT", current_index=0)
