"""The doctor's pure checks, in the cases that a sandbox cannot be put in."""

from datetime import UTC, datetime, timedelta

import pytest

from nodesmith.fleet.areas import select_areas
from nodesmith.install.crds import crd_manifest
from nodesmith.install.doctor import agents, cluster, operator
from nodesmith.install.doctor.definitions import Seen, definitions, dropped
from nodesmith.install.doctor.installation import recognise
from nodesmith.install.doctor.kinds import Lease
from nodesmith.install.doctor.model import Check, Unread, report_of
from nodesmith.install.doctor.text import render
from nodesmith.install.options import InstallOptions
from nodesmith.install.plan import Facts, make_plan
from nodesmith.install.readiness import Pod
from nodesmith.kube.core import ConfigMap, DaemonSet, Deployment
from nodesmith.kube.meta import Key, to_json
from nodesmith.runtime.pause import DEFINITION as PAUSE
from nodesmith.runtime.pause import Pause
from nodesmith.runtime.rival import rivalry
from nodesmith.tuning.daemonset import agent_daemonset
from tests.support.builders import build

NO = Unread("forbidden")
NOW = datetime(2030, 1, 1, tzinfo=UTC)
KEY = Key("nodesmith", "nodesmith")
PLAN = make_plan(InstallOptions(), Facts())


def made(kind, labels=None, **fields):
    return build(kind, {"metadata": KEY._asdict() | {"labels": labels or {}}, **fields})


def statuses(findings):
    return [each.status for each in findings]


@pytest.mark.parametrize(
    ("version", "status"),
    [
        ("v1.29.9", "Broken"),
        ("v1.4.0", "Broken"),
        ("v1.30.0-eks-1", "Ok"),
        ("v1.100.1+k3s1", "Ok"),
        ("", "Unknown"),
        (NO, "Unknown"),
    ],
)
def test_versions(version, status):
    assert cluster.version(version).status == status


@pytest.mark.parametrize(("resize", "status"), [(False, "Warning"), (NO, "Unknown")])
def test_an_older_cluster_limits_only_devices_and_optimize(resize, status):
    found = {f.area: f.status for f in cluster.apis(PLAN.parts, resize) if f.status != "Ok"}
    assert found == {"devices": "Warning", "optimize": status}


def of(**properties):
    return {"properties": properties}


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (of(a={}), of(a={}, b={}), []),
        (of(a=of(b={}), kind={}), of(), ["a"]),
        (of(a={"items": of(b={})}), of(a={"items": of(c={})}), ["a[].b"]),
        (of(a=of(b={})), {"x-kubernetes-preserve-unknown-fields": True}, []),
        (of(a=of(b={})), of(a=of()) | {"x-kubernetes-preserve-unknown-fields": True}, ["a.b"]),
        (of(a=of(b={})), of(a={"additionalProperties": {"type": "string"}}), []),
        (of(a={"enum": ["X", "Y"]}), of(a={"enum": ["X"]}), ["a=Y"]),
    ],
)
def test_fields_that_a_schema_drops(ours, theirs, expected):
    assert list(dropped(ours, theirs)) == expected


def crd(version="v1alpha1", **metadata):
    manifest = crd_manifest(PAUSE)
    manifest["spec"]["versions"][0]["name"] = version
    return manifest | {"metadata": manifest["metadata"] | metadata}


@pytest.mark.parametrize(
    ("state", "live", "served", "status"),
    [
        ("Installed", crd(), True, "Ok"),
        ("Installed", crd(), False, "Broken"),
        ("Installed", crd(), NO, "Unknown"),
        ("Installed", NO, True, "Unknown"),
        ("Installed", NO, False, "Broken"),
        ("Unknown", None, False, "Unknown"),
        ("NotInstalled", None, False, "Ok"),
        ("NotInstalled", NO, False, "Unknown"),
        ("NotInstalled", crd("v0"), False, "Ok"),
        ("NotInstalled", crd("v0", labels={}), False, "Broken"),
        ("NotInstalled", crd(deletionTimestamp="2030-01-01T00:00:00Z"), True, "Broken"),
    ],
)
def test_definitions(state, live, served, status):
    assert statuses(definitions("fleet", state, [Seen(PAUSE, live, served)])) == [status]


def installed(settings="{}", record='{"version": 1, "areas": ["tuning"]}'):
    return made(ConfigMap, data={"settings.yaml": settings, "installation.json": record})


@pytest.mark.parametrize(
    ("config_map", "deployment", "state", "expected"),
    [
        (installed(), None, "Installed", ["Ok"]),
        (installed(""), None, "Installed", ["Broken"]),
        (installed("tuning:\n  workers:\n"), None, "Installed", ["Broken"]),
        (installed(record='{"version": 2}'), None, "Unknown", ["Unknown"]),
        (installed(record='{"version": 1, "areas": ["new"]}'), None, "Unknown", ["Unknown"]),
        (None, made(Deployment, {"nodesmith.dev/installation": "x"}), "Unknown", ["Broken"]),
        (None, made(Deployment), "NotInstalled", ["Ok"]),
        (NO, NO, "Unknown", ["Unknown"]),
    ],
)
def test_installations(config_map, deployment, state, expected):
    found = recognise(InstallOptions(), Facts(), config_map, deployment)
    assert (found.state, statuses(found.findings)) == (state, expected)
    assert (found.plan is not None) == (expected == ["Ok"])


def test_an_area_that_is_asked_for_must_be_installed():
    found = recognise(InstallOptions(areas=select_areas(["devices"])), Facts(), installed(), None)
    assert (found.findings[-1].area, found.findings[-1].status) == ("devices", "Broken")
    # With `--only devices`, `install` would untune every node.
    assert "--only tuning,devices," in found.findings[-1].cure


def test_naming_every_area_is_not_the_same_as_naming_none():
    found = recognise(InstallOptions(), Facts(), installed(), None, has_only=True)
    broken = {each.area for each in found.findings if each.status == "Broken"}
    assert broken == {"machines", "devices", "compliance", "optimize", "fleet"}


def test_a_cure_shows_whole_and_names_what_would_be_lost():
    ours = made(Deployment, {"nodesmith.dev/installation": "x"})
    going = Seen(PAUSE, crd(deletionTimestamp="2030-01-01T00:00:00Z"), True)
    rival = rivalry([made(Deployment, spec={"replicas": 1})])
    cures = {
        "the image and the target": recognise(InstallOptions(), Facts(), None, ours).findings,
        "such as VMs": definitions("machines", "Installed", [going]),
        "`nodesmith resume tuning`": operator.pauses(["tuning"], [made(Pause)]),
        "migration page, which says when to scale": operator.rivals("tuning", [rival]),
    }
    for words, [finding] in cures.items():
        assert words in finding.cure
        assert finding.cure in render(report_of("Installed", [finding]))


def rolling(available, progressing="True"):
    conditions = [{"type": "Progressing", "status": progressing, "reason": "Rolling"}]
    return made(Deployment, status={"availableReplicas": available, "conditions": conditions})


@pytest.mark.parametrize(
    ("found", "status"),
    [
        (None, "Broken"),
        (NO, "Unknown"),
        (rolling(0), "Broken"),
        (rolling(1), "Warning"),
        (rolling(1, "False"), "Broken"),
    ],
)
def test_deployments(found, status):
    assert operator.deployment(KEY, found, NO).status == status


def lease(year):
    spec = {"holderIdentity": "pod", "leaseDurationSeconds": 15}
    return made(Lease, spec=spec | {"renewTime": f"{year}-01-01T00:00:00.000001Z"})


@pytest.mark.parametrize(
    ("first", "last", "seconds", "status"),
    [
        (lease(1999), lease(2000), 1, "Ok"),  # However wrong the holder's clock is.
        (lease(2999), lease(2999), 16, "Broken"),
        (lease(2030), lease(2030), 5, "Unknown"),
        (lease(2030), None, 1, "Broken"),
    ],
)
def test_leases(first, last, seconds, status):
    seen = operator.Watched(first, last, seconds)
    assert operator.lease(PLAN.parts[0], KEY, seen).status == status


def written(year, renewer, holder="pod"):
    managers = [
        {"manager": "annotator", "fieldsV1": {"f:metadata": {}}},
        {"manager": "creator", "fieldsV1": {"f:spec": {"f:leaseDurationSeconds": {}}}},
        {"manager": renewer, "fieldsV1": {"f:spec": {"f:renewTime": {}}}},
    ]
    spec = to_json(lease(year).spec) | {"holderIdentity": holder}
    return build(Lease, {"metadata": {"managedFields": managers}, "spec": spec})


@pytest.mark.parametrize(
    ("last", "seconds", "status"),
    [
        (written(2001, "theirs"), 1, "Warning"),
        (written(2000, "theirs"), 5, "Unknown"),
        (written(2000, "theirs"), 16, "Ok"),
        (written(2001, "theirs", holder=""), 1, "Ok"),
        (written(2001, "nodesmith"), 1, "Ok"),
        (None, 1, "Ok"),
    ],
)
def test_another_program_that_renews_the_lease_is_a_rival(last, seconds, status):
    reason = operator.usurper(KEY, operator.Watched(written(2000, "theirs"), last, seconds))
    assert statuses(operator.rivals("tuning", [reason])) == [status]


def waiting(reason):
    return made(Pod, status={"containerStatuses": [{"state": {"waiting": {"reason": reason}}}]})


def restarted(count, minutes_ago):
    end = {"exitCode": 1, "finishedAt": (NOW - timedelta(minutes=minutes_ago)).isoformat()}
    status = {"restartCount": count, "lastState": {"terminated": end}}
    return made(Pod, status={"containerStatuses": [status]})


@pytest.mark.parametrize(
    ("release", "counts", "pods", "expected"),
    [
        ("2", (5, 5, 5, 5), [restarted(1, 1), restarted(9, 60)], ["Ok"]),
        ("2", (5, 5, 5, 5), [restarted(9, 1)], ["Broken"]),
        ("2", (5, 5, 5, 5), NO, ["Unknown"]),
        ("1", (5, 5, 5, 5), [], ["Warning"]),
        ("2", (5, 5, 3, 5), [], ["Warning"]),
        ("2", (5, 5, 5, 4), [waiting("ContainerCreating")], ["Warning"]),
        ("2", (5, 5, 5, 4), [waiting("ImagePullBackOff")], ["Warning", "Broken"]),
        ("2", (5, 0, 0, 0), [], ["Broken"]),
        ("2", (0, 0, 0, 0), [], ["Warning"]),
    ],
)
def test_agents(release, counts, pods, expected):
    names = [f"{each}NumberScheduled" for each in ("desired", "current", "updated")]
    status = dict(zip([*names, "numberAvailable"], counts, strict=True))
    found = build(DaemonSet, agent_daemonset("ns", "image", release) | {"status": status})
    wanted = agent_daemonset("ns", "image", "2")
    assert statuses(agents.agents("tuning", wanted, found, pods, NOW)) == expected


def test_an_unknown_is_never_summed_up_as_well_and_text_stays_text():
    check = Check("pause")
    findings = [check.ok("fine"), check.warning("\x1b[2Jodd", "act"), check.unknown(NO)]
    report = report_of("Installed", findings)
    text = render(report)
    assert report.status == "Unknown"
    assert text.endswith("Not all could be checked (warning: 1, unknown: 1).\n")
    assert "\x1b" not in text
