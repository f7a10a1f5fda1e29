"""Bindings, suites and schedules on a real API server."""

from datetime import timedelta

import pytest
from prometheus_client import REGISTRY

from nodesmith.compliance import marks, metrics
from nodesmith.compliance.api import (
    DEFINITIONS,
    ComplianceScan,
    ComplianceSuite,
    Profile,
    ScanSetting,
    ScanSettingBinding,
)
from nodesmith.install.crds import install_definitions
from nodesmith.kube.client import Client
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.meta import now
from tests.compliance.suites.builders import (
    binding,
    bundle,
    config_map_fix,
    manifest,
    profile,
    remediation,
    setting,
    suite,
)
from tests.compliance.suites.rig import open_rig
from tests.support.samples import samples_of
from tests.support.waiting import until_equal


def gauge(name):
    return REGISTRY.get_sample_value(metrics.SUITE_STATE, {"name": name})


async def test_the_default_setting_keeps_edits_and_comes_back(rig):
    default = await rig.until(ScanSetting, "default", lambda s: s.schedule, "0 1 * * *")
    assert default.roles == ("@all",)
    await rig.patch(ScanSetting, "default", roles=["worker"])
    await rig.check_restart_writes_nothing()
    await rig.delete(ScanSetting, "default")
    await rig.until(ScanSetting, "default", lambda s: s.roles, ("@all",))


async def test_a_binding_leads_to_scans_and_follows_its_setting(rig):
    storage = {"rotation": 0}
    await rig.add(
        setting("s", ["worker", "master"], maxRetryOnTimeout=0, rawResultStorage=storage),
        binding("b", "os-strict", setting="s"),
    )
    await rig.until_phase(ScanSettingBinding, "b", "PENDING", "os-strict")
    await rig.add(profile(), bundle())
    ready = await rig.until_phase(ScanSettingBinding, "b", "READY")
    assert ready.status.output_ref.name == "b"
    await rig.until_scans("os-strict-worker", "os-strict-master")
    scan = await rig.get(ComplianceScan, "os-strict-worker")
    assert scan.metadata.labels == {marks.SUITE: "b", marks.PROFILE_GUID: "guid-os-strict"}

    await rig.start_scan("os-strict-worker")
    await rig.finish_scan("os-strict-master", "COMPLIANT")
    await rig.until_phase(ComplianceSuite, "b", "RUNNING")
    await rig.patch(ScanSetting, "s", debug=True)
    await rig.until(ComplianceScan, "os-strict-master", lambda s: s.spec.debug, True)
    assert not (await rig.get(ComplianceScan, "os-strict-worker")).spec.debug
    await rig.finish_scan("os-strict-worker")
    spec = (await rig.until(ComplianceScan, "os-strict-worker", lambda s: s.spec.debug, True)).spec
    assert (spec.max_retry_on_timeout, spec.raw_result_storage.rotation) == (0, 0)
    done = await rig.until_phase(ComplianceSuite, "b", "DONE", "NON-COMPLIANT")
    assert [s.result for s in done.status.scan_statuses] == ["NON-COMPLIANT", "COMPLIANT"]
    await rig.until_event("ResultAvailable")
    await rig.check_restart_writes_nothing()
    await until_equal(lambda: gauge("b"), 1)

    await rig.patch(ScanSetting, "s", roles=["master"], debug=None)
    await rig.until_scans("os-strict-master")
    await rig.until(ComplianceScan, "os-strict-master", lambda s: s.spec.debug, False)
    await until_equal(lambda: gauge("b"), 0)

    await rig.delete(Profile, "os-strict")
    await rig.patch(ScanSetting, "s", suspend=True)
    held = await rig.until(ComplianceSuite, "b", lambda s: s.spec.suspend, True)
    assert [entry.name for entry in held.spec.scans] == ["os-strict-master"]
    await rig.add(profile())
    await rig.until_phase(ScanSettingBinding, "b", "SUSPENDED")

    assert held.metadata.finalizers == (marks.SUITE_FINALIZER,)
    await rig.delete(ScanSettingBinding, "b")
    await rig.delete(ComplianceSuite, "b")
    await rig.until_gone(ComplianceSuite, "b")
    assert gauge("b") is None


async def test_bad_and_missing_roles_are_reported(rig):
    await rig.add(
        bundle(), profile(), setting("s", ["a_b"]), binding("b", "os-strict", setting="s")
    )
    await rig.until_phase(ScanSettingBinding, "b", "INVALID", "is not a role")
    await rig.patch(ScanSetting, "s", roles=[])
    await rig.until_event("EmptyRoles")
    await rig.until_phase(ComplianceSuite, "b", "DONE", "NOT-APPLICABLE")
    await rig.check_restart_writes_nothing()


async def test_the_second_binding_for_a_scan_name_waits_until_it_is_free(idle_rig):
    rig = idle_rig
    await rig.add(bundle(), profile(), profile("os-api", "Platform"), setting())
    await rig.add(binding("first", "os-strict"), binding("second", "os-strict"))
    await rig.start()
    await rig.until_phase(ScanSettingBinding, "second", "INVALID", "ComplianceSuite first")
    await rig.until_scans("os-strict-all")
    assert await rig.find(ComplianceSuite, "second") is None

    await rig.add(binding("first", "os-api"))
    await rig.until_phase(ScanSettingBinding, "second", "READY")
    await rig.until(
        ComplianceScan, "os-strict-all", lambda s: s.metadata.labels[marks.SUITE], "second"
    )


async def test_a_suite_never_touches_a_scan_that_it_does_not_own(rig):
    theirs = manifest("ComplianceScan", "a", labels={marks.SUITE: "s"}, status={"phase": "DONE"})
    await rig.add(theirs)
    before = await rig.get(ComplianceScan, "a")
    await rig.add(suite("s", {"name": "a", "debug": True}, "b", schedule="@every 1s"))
    await rig.until_phase(ComplianceSuite, "s", "PENDING", "belongs to no suite")
    await rig.until_scans("a", "b")
    await rig.add(suite("s", "c"))
    await rig.until_scans("a", "c")
    assert await rig.get(ComplianceScan, "a") == before


async def test_a_bad_schedule_is_an_error_until_it_is_mended(rig):
    await rig.add(suite("s", "a", schedule="0 25 * * *"))
    await rig.until_phase(ComplianceSuite, "s", "DONE", "not valid as the hour")
    await rig.until_event("SuiteValidationError")
    await rig.check_restart_writes_nothing()
    await rig.add(suite("s", "a", schedule="0 23 * * *"))
    mended = await rig.until_phase(ComplianceSuite, "s", "PENDING")
    assert mended.status.error_message == ""
    await rig.until_scans("a")


async def test_the_schedule_asks_for_one_run_after_another(rig):
    await rig.add(suite("s", "a", schedule="@every 1s"))
    asked = []
    for _ in range(2):
        await rig.start_scan("a")
        await rig.finish_scan("a")
        scan = await rig.until(
            ComplianceScan, "a", lambda s: marks.RESCAN in s.metadata.annotations, True
        )
        asked.append(scan.metadata.annotations[marks.SCHEDULED])
    assert asked[0] < asked[1]


async def test_ticks_missed_while_no_operator_runs_give_one_run(rig, monkeypatch):
    await rig.add(suite("s", "a", schedule="@every 1h"))
    await rig.finish_scan("a")
    await rig.until_phase(ComplianceSuite, "s", "DONE")
    await rig.check_restart_writes_nothing()
    await rig.stop()
    later = now() + timedelta(hours=5, minutes=30)
    monkeypatch.setattr("nodesmith.compliance.controllers.suite.now", lambda: later)
    await rig.start()
    await rig.until(ComplianceScan, "a", lambda s: marks.RESCAN in s.metadata.annotations, True)
    await rig.until_phase(ComplianceSuite, "s", "PENDING")
    await rig.start_scan("a")
    await rig.finish_scan("a")
    await rig.until_phase(ComplianceSuite, "s", "DONE")
    await rig.check_restart_writes_nothing()
    assert marks.RESCAN not in (await rig.get(ComplianceScan, "a")).metadata.annotations


@pytest.mark.parametrize("crds", ["ours", "upstream"])
async def test_the_sample_manifests_apply_unchanged(crds, request):
    samples = samples_of("compliance")
    plane = request.getfixturevalue("cluster" if crds == "ours" else "own_cluster")
    namespace = f"samples-{crds}"
    plane.kubectl("create", "namespace", namespace)
    if crds == "upstream":
        plane.kubectl("create", "--validate=false", "-f", samples / "crds")
    async with Client(await load_credentials(plane.kubeconfig)) as client:
        await install_definitions(client, DEFINITIONS)
        async with open_rig(plane, client, namespace) as rig:
            await rig.add(bundle("rhcos4"), profile("rhcos4-moderate"))
            await rig.start()
            for path in samples.glob("manifests/*_scansetting*_cr.yaml"):
                plane.kubectl("apply", "-n", namespace, "-f", path)
            await rig.until_scans("rhcos4-moderate-all")

            reference = {"name": "my-companys-constraints"}
            await rig.patch(ScanSettingBinding, "nist-moderate", settingsRef=reference)
            names = ("rhcos4-moderate-worker", "rhcos4-moderate-master")
            await rig.until_scans(*names)
            spec = (await rig.get(ComplianceScan, names[0])).spec
            storage = spec.raw_result_storage
            assert (spec.debug, storage.size, storage.rotation) == (True, "2Gi", 10)

            await rig.patch(ScanSetting, reference["name"], autoApplyRemediations=True)
            fix = config_map_fix("fixed", namespace, a="1")
            await rig.add(remediation("r", fix, scan=names[0], suite="nist-moderate"))
            for name in names:
                await rig.finish_scan(name)
            await rig.until_phase(ComplianceSuite, "nist-moderate", "DONE", "NON-COMPLIANT")
            await rig.until_state("r", "Applied")
            await rig.patch(ScanSetting, reference["name"], suspend=True)
            await rig.until_phase(ScanSettingBinding, "nist-moderate", "SUSPENDED")
            await rig.check_restart_writes_nothing()
