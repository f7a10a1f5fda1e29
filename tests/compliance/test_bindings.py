"""From a content image through a binding to a fix and its report, on the whole sandbox."""

import asyncio
import json
import lzma
import subprocess

import pytest

from nodesmith.compliance.api import (
    ComplianceRemediation,
    Profile,
    ProfileBundle,
    TailoredProfile,
    Variable,
)
from nodesmith.compliance.remediation.roles import AGGREGATE_LABEL
from nodesmith.compliance.settings import ComplianceSettings
from nodesmith.kube.core import ConfigMap
from nodesmith.kube.meta import Key
from nodesmith.sandbox.node.launcher import NODESMITH
from tests.support import scap
from tests.support.samples import samples_of
from tests.support.waiting import eventually, until_equal

NAMESPACE = ComplianceSettings().namespace
OPENSHIFT = "config.openshift.io"

pytestmark = pytest.mark.timeout(400)


def manifest(kind, name, api="compliance.openshift.io/v1alpha1", **fields):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, **fields}


def binding(kind, *profiles, **setting):
    """Return the binding `audit`, and its setting."""
    group = {"apiGroup": "compliance.openshift.io/v1alpha1"}
    return (
        manifest("ScanSetting", "once", roles=["@all"], noExternalResources=True, **setting),
        manifest(
            "ScanSettingBinding",
            "audit",
            profiles=[{"kind": kind, "name": name, **group} for name in profiles],
            settingsRef={"kind": "ScanSetting", "name": "once", **group},
        ),
    )


class User:
    def __init__(self, sandbox):
        self.sandbox, self.client = sandbox, sandbox.client

    async def kubectl(self, *args, **options):
        return await self.sandbox.kubectl("-n", NAMESPACE, *args, **options)

    async def apply(self, *manifests):
        await self.kubectl("apply", "-f-", stdin="\n".join(map(json.dumps, manifests)))

    async def run(self, *args):
        command = [*NODESMITH, "compliance", *args, "--kubeconfig", self.sandbox.kubeconfig]
        done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    async def report(self):
        """Wait for the suite, and return its scans by name."""
        await self.kubectl("wait", "--for=create", "--timeout=3m", "suite/audit")
        await self.kubectl("wait", "--for=condition=Ready", "--timeout=3m", "suite/audit")
        report = json.loads(await self.run("report", "audit", "-ojson"))
        return {scan["name"]: scan for scan in report["scans"]}

    async def sees_applied(self, name):
        async def state():
            found = await self.client.get(ComplianceRemediation, name, NAMESPACE)
            return found.status.application_state, found.status.error_message

        await until_equal(state, ("Applied", ""))


def changes(scan):
    return [(change["kind"], change["rule"]) for change in scan["changes"]]


def openshift_kind(kind):
    plural, schema = f"{kind.lower()}s", {"type": "object"}
    schema["x-kubernetes-preserve-unknown-fields"] = True
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": kind, "plural": plural}
    spec = {"group": OPENSHIFT, "scope": "Cluster", "names": names, "versions": [version]}
    api = "apiextensions.k8s.io/v1"
    return manifest("CustomResourceDefinition", f"{plural}.{OPENSHIFT}", api, spec=spec)


async def test_the_sample_content_and_ours_scan_and_fix_under_the_upstream_crds(
    new_sandbox, openscap, tmp_path
):
    samples, rule = samples_of("compliance"), "api-server-encryption-provider-cipher"
    packed = (samples / "content/ssg-ocp4-ds-suppressed.xml.xz").read_bytes()
    (tmp_path / "ssg-ocp4-ds.xml").write_bytes(lzma.decompress(packed))
    bundle = samples / "manifests/compliance.openshift.io_v1alpha1_profilebundle_cr.yaml"
    options = {"only": ["compliance"], "crds": False, "operator": False}

    async with new_sandbox(nodes={"a": {}}, **options) as sandbox:
        user, api = User(sandbox), f"{OPENSHIFT}/v1"
        await user.kubectl("create", "--validate=false", "-f", samples / "crds")
        await user.apply(openshift_kind("ClusterOperator"), openshift_kind("APIServer"))
        await user.kubectl("wait", "--for=condition=Established", "crd", "--all")
        await user.kubectl("apply", "-f", bundle)
        image = (await user.client.get(ProfileBundle, "ocp4", NAMESPACE)).spec.content_image
        sandbox.add_image(image, tmp_path)
        # Enough for the content to take the cluster for OpenShift.
        status = {"versions": [{"name": "operator", "version": "4.12.0"}]}
        await user.apply(
            manifest("ClusterOperator", "openshift-apiserver", api, status=status),
            manifest("APIServer", "cluster", api, spec={}),
            *binding("Profile", "ocp4-cis", "kubernetes-baseline"),
        )
        sandbox.start_operator()

        scans = await user.report()
        assert {name: scan["result"] for name, scan in scans.items()} == {
            "ocp4-cis": "NON-COMPLIANT",
            "kubernetes-baseline": "NON-COMPLIANT",
        }
        assert scans["kubernetes-baseline"]["summary"]["ERROR"] == 0
        checks = {check["rule"]: check for check in scans["ocp4-cis"]["checks"]}
        assert checks[rule]["status"] == "FAIL"
        assert checks[rule]["controls"]["CIS-OCP"]
        errors = [name for name, check in checks.items() if check["status"] == "ERROR"]
        assert len(errors) == 14
        assert all(name.startswith("kubelet-") for name in errors)

        (remediation,) = (each["name"] for each in checks[rule]["remediations"])
        apply = {"spec": {"apply": True}}
        await user.client.patch(ComplianceRemediation, Key(remediation, NAMESPACE), apply)
        await user.sees_applied(remediation)
        await user.run("rescan", "ocp4-cis", "--wait")
        assert changes((await user.report())["ocp4-cis"]) == [("fixed", rule)]


@pytest.mark.asyncio(loop_scope="session")
async def test_a_tailored_fix_is_applied_and_its_profile_outlives_the_content(sandbox, tmp_path):
    path = "/api/v1/namespaces/default/configmaps/app"
    fix = manifest("ConfigMap", "app", "v1", data={"mode": "{{.var_mode}}"})
    fix["metadata"]["namespace"] = "default"
    rule = scap.rule(
        "mode",
        scap.yaml_file(scap.API_ROOT + path, ".data.mode", variable="var_mode"),
        warnings=[scap.endpoint(path)],
        fix=json.dumps(fix),
    )
    may_fix = manifest(
        "ClusterRole",
        "fix-config-maps",
        "rbac.authorization.k8s.io/v1",
        rules=[{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "patch"]}],
    )
    may_fix["metadata"]["labels"] = {AGGREGATE_LABEL: "true"}
    tailored = {
        "title": "Mine",
        "description": "Stricter.",
        "extends": "app-old",
        "setValues": [{"name": "app-var-mode", "value": "tight", "rationale": "Policy."}],
    }

    await sandbox.add_node("a")
    for version in ("old", "new"):
        scap.write_stream(
            tmp_path / version,
            rule,
            values=[scap.value("var_mode", "safe")],
            profiles=[scap.profile(version, "mode")],
            platform=scap.CLUSTER_PLATFORM,
        )
        sandbox.add_image(f"app:{version}", tmp_path / version)
    user, client = User(sandbox), sandbox.client
    await client.create(ConfigMap, fix | {"data": {"mode": "safe"}})
    await user.apply(
        may_fix,
        manifest(
            "ProfileBundle", "app", spec={"contentImage": "app:old", "contentFile": scap.FILE}
        ),
        manifest("TailoredProfile", "mine", spec=tailored),
        *binding("TailoredProfile", "mine", autoApplyRemediations=True),
    )
    assert (await user.report())["mine"]["result"] == "NON-COMPLIANT"
    await user.sees_applied("mine-mode")
    assert (await client.get(ConfigMap, "app", "default")).data == {"mode": "tight"}
    assert await user.run("rescan", "audit", "--wait") == "mine COMPLIANT\n"
    assert changes((await user.report())["mine"]) == [("fixed", "mode")]

    update = {"spec": {"contentImage": "app:new"}}
    await client.patch(ProfileBundle, Key("app", NAMESPACE), update)
    await until_equal(lambda: client.find(Profile, "app-old", NAMESPACE), None)

    async def orphan():
        found = await client.get(TailoredProfile, "mine", NAMESPACE)
        return "'app-old' not found" in found.status.error_message and found

    assert (await eventually(orphan)).metadata.owner_references == ()
    assert (await user.report())["mine"]["result"] == "COMPLIANT"

    exempt = await client.get(Variable, "kubernetes-exempt-namespaces", NAMESPACE)
    assert set(exempt.value.split(", ")) == {
        "kube-system",
        "nodesmith",
        "dra-driver-sriov",
        "turbo",
        "openshift-cluster-node-tuning-operator",
        NAMESPACE,
    }
