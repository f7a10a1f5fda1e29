"""The state machine's rules, one by one, in virtual time."""

import pytest

from nodesmith.compliance import marks
from nodesmith.compliance.api import ComplianceScan, Profile, ProfileBundle, TailoredProfile
from nodesmith.compliance.scans import roster
from nodesmith.compliance.scans.aggregating import combine
from nodesmith.compliance.scans.coverage import merged_warnings
from nodesmith.compliance.scans.kinds import Claim, ConfigMapMetadata, ScanPod
from nodesmith.compliance.scans.situation import Tally
from nodesmith.kube.core import Node
from nodesmith.runtime.conditions import find
from tests.compliance.scans.world import START, CrashError, World
from tests.support.builders import node_body

RESCAN = {"metadata": {"annotations": {marks.RESCAN: ""}}}


def started(world=None, **spec):
    world = world or World()
    world.add_scan(**spec)
    world.settle()
    return world


def ending(world):
    status = world.status()
    return status.phase, status.result, find(status.conditions, "Ready").reason


def completed(world, *pods):
    for pod in pods:
        world.finish(pod)
    world.settle()
    world.aggregate()
    world.settle()
    return world.status()


def container(state, name="scanner", **detail):
    return [{"name": name, "state": {state: detail}}]


@pytest.mark.parametrize(
    ("spec", "reason", "message"),
    [
        ({"scanType": "x"}, "InvalidScanType", "Scan type 'x' is not valid"),
        ({"rawResultStorage": {"size": "1B"}}, "InvalidStorageSize", "Error parsing RawResults"),
        ({"rawResultStorage": {"size": "0"}}, "InvalidStorageSize", "Error parsing RawResults"),
        ({"timeout": "soon"}, "InvalidTimeout", "spec.timeout is not valid: 'soon'"),
        ({"timeout": "-1m"}, "InvalidTimeout", "spec.timeout is not valid: '-1m' is negative"),
        ({"tailoringConfigMap": {"name": ""}}, "TailoringError", "spec.tailoringConfigMap.name"),
    ],
)
def test_a_bad_spec_ends_each_run_at_once(spec, reason, message):
    world = started(**spec)
    world.edit(ComplianceScan, "s", RESCAN)
    world.settle()
    assert ending(world) == ("DONE", "ERROR", "Invalid")
    assert world.status().error_message.startswith(message)
    assert world.notices == [reason, "ResultAvailable"] * 2
    assert world.started == []


def test_a_name_that_fits_no_label_is_refused():
    assert "at most 63" in started(name="s" * 64).status("s" * 64).error_message


def test_an_unknown_phase_is_left_alone():
    world = World()
    scan = world.add(ComplianceScan, {"metadata": {"name": "s"}, "status": {"phase": "OTHER"}})
    world.settle()
    assert world.all(ComplianceScan) == [scan]


def test_without_a_linux_node_a_scan_is_not_applicable():
    world = World(nodes=())
    world.add(Node, node_body("w", {"kubernetes.io/os": "windows"}))
    assert ending(started(world)) == ("DONE", "NOT-APPLICABLE", "Done")
    assert world.notices == ["NoMatchingNodes", "ResultAvailable", "ScanNotApplicable"]


@pytest.mark.parametrize("is_lifted", [True, False])
def test_a_strict_scan_waits_a_while_for_a_cordon(is_lifted):
    world = World()
    world.edit(Node, "b", {"spec": {"unschedulable": True}})
    started(world).wait(minutes=14)
    assert (world.status().phase, world.notices) == ("PENDING", ["UnschedulableNode"])
    world.edit(Node, "b", {"spec": {"unschedulable": not is_lifted}})
    world.wait(minutes=1)
    assert world.status().phase == ("RUNNING" if is_lifted else "DONE")
    assert is_lifted or "unschedulable: b." in world.status().error_message


def test_the_nodes_are_kept_in_pages_and_a_half_written_list_is_redone():
    world = World([f"n{number:03}" for number in range(250)], max_scanners=1000)

    def pages():
        found = [
            each.metadata.annotations.get(roster.NODES) for each in world.all(ConfigMapMetadata)
        ]
        return [page.split(",") for page in found if page]

    def crash_once():
        if len(pages()) == 2 and world.get(Node, "n000"):
            world.remove(Node, "n000")
            raise CrashError

    world.before_write = crash_once
    started(world)
    assert [len(page) for page in pages()] == [100, 100, 49]
    world.add(Node, node_body("late"))
    world.restart()
    world.settle()
    assert world.started == [f"s-n{number:03}-pod" for number in range(1, 250)]
    world.edit(ComplianceScan, "s", {"spec": {"timeout": "1s"}})
    world.wait(minutes=1)
    assert world.get(ComplianceScan, "s").metadata.annotations[marks.TIMEOUT].count(",") == 99
    assert "n100 and 149 more" in world.status().warnings


def test_a_retry_that_succeeds_leaves_no_trace_of_the_time_out():
    world = started()
    world.finish("s-a-pod")
    world.set_pod("s-b-pod", phase="Running")
    world.wait(minutes=31)
    scan = world.get(ComplianceScan, "s")
    assert (scan.status.phase, scan.status.remaining_retries) == ("RUNNING", 2)
    assert (scan.metadata.annotations, world.notices) == ({marks.TIMEOUT: "b"}, ["Retrying"])
    status = completed(world, "s-b-pod")
    assert (status.result, status.remaining_retries, status.current_index) == ("COMPLIANT", 3, 0)
    assert world.started == ["s-a-pod", "s-b-pod", "s-b-pod", "aggregator-pod-s"]
    assert marks.TIMEOUT not in world.get(ComplianceScan, "s").metadata.annotations


def test_waiting_for_a_slot_does_not_count_against_the_time_out():
    world = started(World(max_scanners=1))
    for pod in ("s-a-pod", "s-b-pod"):
        world.set_pod(pod, phase="Running")
        world.wait(minutes=29)
        world.finish(pod)
        world.settle()
    assert (completed(world).result, world.notices) == ("COMPLIANT", ["ResultAvailable"])


def test_a_time_out_of_zero_waits_for_a_live_scanner_but_not_for_a_dead_node():
    world = started(World(["a"]), timeout="0")
    world.set_pod("s-a-pod", phase="Running")
    world.wait(days=9)
    assert world.status().phase == "RUNNING"
    lost = {"type": "Ready", "status": "Unknown", "lastTransitionTime": world.now.isoformat()}
    world.edit(Node, "a", {"status": {"conditions": [lost]}})
    world.wait(minutes=16)
    assert "has not been ready for 15m0s" in world.status().error_message
    assert world.all(ScanPod) == []


@pytest.mark.parametrize("pod", ["s-a-pod", "aggregator-pod-s"])
@pytest.mark.parametrize(
    ("status", "cause"),
    [
        (
            {"containerStatuses": container("waiting", reason="ErrImagePull", message="no tag")},
            "container scanner waits in ErrImagePull: no tag",
        ),
        (
            {
                "phase": "Failed",
                "initContainerStatuses": container(
                    "terminated", "content-container", exitCode=1, message="log\ncp: no ds.xml\n"
                ),
            },
            "copying the content from its image ended with exit code 1: cp: no ds.xml",
        ),
        (
            {"phase": "Failed", "reason": "Evicted", "message": "low on disk"},
            "Evicted: low on disk",
        ),
        ({}, "its phase is Pending"),
    ],
)
def test_a_pod_that_does_not_get_on_ends_the_run_with_its_cause(pod, status, cause):
    world = started(World(["a"]))
    if pod != "s-a-pod":
        world.finish("s-a-pod")
        world.settle()
    world.set_pod(pod, **status)
    world.wait(minutes=15)
    assert ending(world)[:2] == ("DONE", "ERROR")
    assert pod in world.status().error_message
    assert world.status().error_message.endswith(cause)


def test_a_fault_of_every_pod_is_not_tried_on_every_node():
    world = started(World([f"n{number}" for number in range(100)], max_scanners=10))
    world.wait(minutes=16)
    assert ending(world) == ("DONE", "ERROR", "Invalid")
    assert len(world.started) <= 20
    assert world.status().warnings.startswith("Scanned 0 of 100 nodes.")


def test_a_scanner_s_error_keeps_the_aggregator_from_the_earlier_checks():
    world = started()
    world.finish("s-a-pod")
    world.finish("s-b-pod", "1", **{"error-msg": "corrupt"})
    world.settle()
    assert ending(world) == ("DONE", "ERROR", "Invalid")
    assert world.status().error_message == "corrupt"
    assert "aggregator-pod-s" not in world.started


def test_a_scan_that_skips_every_node_does_not_pass():
    world = started(World(["a"]), strictNodeScan=False)
    world.remove(Node, "a")
    world.settle()
    assert (world.status().result, world.started) == ("ERROR", ["s-a-pod"])


def test_a_result_of_another_run_never_counts():
    world = started(World(["a"]))
    metadata = {"labels": {marks.SCAN_NAME: "s"}, "annotations": {marks.RUN: "other/0"}}
    world.add(ConfigMapMetadata, {"metadata": {"name": "s-a-pod", **metadata}})
    world.settle()
    assert (world.status().phase, world.get(ConfigMapMetadata, "s-a-pod")) == ("RUNNING", None)


def test_an_unbound_claim_is_reported_and_ends_the_run():
    world = World(["a"])
    world.claim_phase = "Pending"
    started(world, rawResultStorage={"storageClassName": "fast"}).wait(seconds=30)
    assert world.notices == ["RawStorageUnavailable"]
    world.set_pod("s-a-pod", phase="Running")
    world.wait(minutes=15)
    assert "s is not bound: see that StorageClass fast" in world.status().error_message


def test_a_report_that_could_not_be_stored_gets_the_cause_that_its_scanner_cannot_know():
    world = started(World(["a"]))
    labels = {marks.SCAN_NAME: "s", "workload": "resultserver"}
    waiting = container("waiting", "server", reason="ImagePullBackOff")
    pod = {"metadata": {"name": "rs", "labels": labels}, "status": {"containerStatuses": waiting}}
    world.add(ScanPod, pod)
    world.set_pod("s-a-pod", phase="Running")
    world.wait(minutes=20)
    world.finish("s-a-pod", warnings="not stored")
    status = completed(world)
    assert (status.result, world.notices[0]) == ("COMPLIANT", "RawStorageUnavailable")
    assert status.warnings.splitlines() == [
        "not stored",
        "The result server's pod 'rs' does not run: container server waits in ImagePullBackOff",
    ]


@pytest.mark.parametrize(
    ("size", "rotation", "warns"), [("3Mi", 3, True), ("3Mi", 2, False), ("1Mi", 0, True)]
)
def test_a_volume_that_will_be_too_small_is_warned_of(size, rotation, warns):
    world = started(rawResultStorage={"size": size, "rotation": rotation})
    status = completed(world, "s-a-pod", "s-b-pod")
    assert status.result == "COMPLIANT"
    assert (f"holds {size}" in status.warnings, "RawStorageTooSmall" in world.notices) == (
        warns,
        warns,
    )


def test_a_claim_that_somebody_else_made_is_used_and_kept():
    world = World()
    claim = world.add(Claim, {"metadata": {"name": "s"}})
    started(world).edit(ComplianceScan, "s", {"metadata": {"deletionTimestamp": START.isoformat()}})
    world.settle()
    assert world.get(ComplianceScan, "s").metadata.finalizers == ()
    assert [
        each for each in world.objects.values() if each.metadata.labels.get(marks.SCAN_NAME)
    ] == []
    assert world.all(Claim) == [claim]


def test_a_rescan_waits_for_the_end_and_the_index_wraps():
    world = started(World(["a"]))
    world.tally = Tally(has_outdated=True)
    completed(world, "s-a-pod")
    assert "HaveOutdatedRemediations" in world.notices
    world.edit(ComplianceScan, "s", RESCAN | {"status": {"currentIndex": 2**63 - 1}})
    world.settle()
    world.edit(ComplianceScan, "s", RESCAN)
    world.settle()
    assert world.status().current_index == 0
    assert completed(world, "s-a-pod").current_index == 1


@pytest.mark.parametrize(
    ("spec", "reasons"),
    [
        ({"profile": "id", "content": "ds.xml"}, ["DeprecatedProfile"]),
        ({"profile": "id", "content": "other.xml"}, []),
        ({"profile": "old", "scannerType": "CEL"}, ["DeprecatedProfile"]),
        ({"profile": "xccdf_compliance.openshift.io_profile_mine"}, ["DeprecatedTailoredProfile"]),
    ],
)
def test_a_deprecated_profile_is_warned_of(spec, reasons):
    world, texts = World(), {"title": "t", "description": "d"}
    world.add(ProfileBundle, {"metadata": {"name": "b"}, "spec": {"contentFile": "ds.xml"}})
    metadata = {"labels": {marks.BUNDLE: "b"}, "annotations": {marks.PROFILE_STATUS: "deprecated"}}
    world.add(Profile, {"metadata": {"name": "old", **metadata}, "id": "id", **texts})
    world.add(TailoredProfile, {"metadata": {"name": "mine"}, "spec": {"extends": "old", **texts}})
    assert started(world, **spec).notices == reasons


@pytest.mark.parametrize(
    ("verdicts", "inconsistent", "result"),
    [
        ("COMPLIANT ERROR NON-COMPLIANT", 1, "ERROR"),
        ("COMPLIANT NON-COMPLIANT", 1, "INCONSISTENT"),
        ("COMPLIANT NON-COMPLIANT", 0, "NON-COMPLIANT"),
        ("COMPLIANT NOT-APPLICABLE", 0, "COMPLIANT"),
        ("NOT-APPLICABLE", 0, "NOT-APPLICABLE"),
        ("COMPLIANT FINE", 0, "ERROR"),
    ],
)
def test_the_nodes_results_combine_in_any_order(verdicts, inconsistent, result):
    pairs = [(verdict, "") for verdict in verdicts.split()]
    assert combine(pairs, inconsistent) == combine(pairs[::-1], inconsistent)
    assert combine(pairs, inconsistent)[0] == result


def test_warnings_do_not_grow_with_the_cluster():
    lines = merged_warnings({f"n{number}": f"all\nonly {number}" for number in range(5000)})
    assert lines.splitlines()[:2] == ["all", "only 0 (n0)"]
    assert lines.splitlines()[40:] == ["4961 more warnings are in the result ConfigMaps"]
