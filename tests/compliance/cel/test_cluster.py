"""The scanner and the CustomRule controller, on a real API server."""

import json
import subprocess
import sys

import pytest

from nodesmith.compliance import marks
from nodesmith.compliance.api import DEFINITIONS
from nodesmith.compliance.api.content import CustomRule, ProfileBundle, TailoredProfile, Variable
from nodesmith.compliance.api.results import ComplianceCheckResult
from nodesmith.compliance.api.scan import ComplianceScan
from nodesmith.compliance.bundles.from_cel import cel_members
from nodesmith.compliance.cel import inputs
from nodesmith.compliance.cel.content import read_cel_content
from nodesmith.compliance.cel.scanner import run_scan
from nodesmith.compliance.cel.targets import Target
from nodesmith.compliance.controllers import custom_rule
from nodesmith.compliance.results.recorder import scope_of
from nodesmith.compliance.runs import run_id
from nodesmith.compliance.settings import ComplianceSettings
from nodesmith.kube.cache import open_cache
from nodesmith.kube.client import Client
from nodesmith.kube.core import ConfigMap, Pod
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.manifests import read_manifests
from nodesmith.kube.meta import Key, Resource, to_json
from nodesmith.kube.tasks import background
from nodesmith.runtime.context import open_context
from tests.compliance.bundles.rig import install_crds
from tests.support.accounts import signed_in
from tests.support.builders import config_map_body, pod_body, schemaless_crd
from tests.support.definitions import install_missing
from tests.support.samples import samples_of
from tests.support.waiting import eventually, until_equal


def install(plane, crds):
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    install_crds(plane, "\n".join(json.dumps(head | crd) for crd in crds))


@pytest.fixture
async def _crds(client):
    await install_missing(client, DEFINITIONS)


pytestmark = pytest.mark.usefixtures("_crds")


def rule_body(name, namespace, expression, **source):
    read = {"apiVersion": "v1", "resource": "configmaps", "resourceNamespace": namespace} | source
    return {
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "id": name,
            "title": name,
            "scannerType": "CEL",
            "expression": expression,
            "inputs": [{"name": "it", "kubernetesInputSpec": read}],
        },
    }


async def tailor(client, namespace, name, rules):
    enabled = [{"kind": "CustomRule", "name": rule, "rationale": "-"} for rule in rules]
    spec = {"title": "-", "description": "-", "enableRules": enabled}
    await client.apply(
        TailoredProfile, {"metadata": {"name": name, "namespace": namespace}, "spec": spec}
    )


async def scanned(client, namespace, name, profile, scratch):
    """Return the result ConfigMap, and the checks by their names without the scan's."""
    spec = {"scannerType": "CEL", "scanType": "Platform", "profile": profile}
    body = {"metadata": {"name": name, "namespace": namespace}, "spec": spec}
    scan = await client.create(ComplianceScan, body)
    await run_scan(client, scan.key, run_id(scan), scratch)
    checks = await client.list(ComplianceCheckResult, scope_of(scan))
    result = await client.get(ConfigMap, f"{name}-api-checks-pod", namespace)
    return result, {check.name.removeprefix(f"{name}-"): check for check in checks}


def statuses(checks):
    return {name: check.status for name, check in checks.items()}


async def test_inputs_are_paged_read_once_and_slimmed(client, namespace, tmp_path, monkeypatch):
    for number in range(5):
        await client.create(ConfigMap, config_map_body(f"map-{number}", namespace, a="b"))
    asked, request = [], client.request

    async def counted(method, path, **options):
        asked.append(path)
        return await request(method, path, **options)

    monkeypatch.setattr(inputs, "PAGE_SIZE", 2)
    monkeypatch.setattr(client, "request", counted)
    reader, target = (
        inputs.Inputs(client, tmp_path, Key("a")),
        Target("v1", "configmaps", namespace),
    )
    assert await reader.get(target) == await reader.get(target)
    assert sum(path.endswith("/configmaps") for path in asked) == 3
    (file,) = tmp_path.iterdir()
    items = [json.loads(line) for line in file.read_text().splitlines()]
    assert [(item["kind"], item["data"]) for item in items] == [("ConfigMap", {"a": "b"})] * 5
    assert "managedFields" not in file.read_text()


async def test_a_refused_input_names_the_role_that_it_needs(cluster, namespace, tmp_path):
    cluster.kubectl("create", "serviceaccount", "reader", "-n", namespace)
    account = Key("reader", namespace)
    async with signed_in(cluster, account) as client:
        fetched = await inputs.Inputs(client, tmp_path, account).get(
            Target("apps/v1", "daemonsets")
        )
    assert fetched.source is None
    assert fetched.problem.endswith(
        f"Give the ServiceAccount {account} a role with list on daemonsets in the API group 'apps'."
    )


async def test_each_rule_gets_its_own_result(client, namespace, tmp_path):
    await client.create(ConfigMap, config_map_body("one", namespace, text="on: true"))
    bodies = [
        rule_body("passes", namespace, "size(parseYAML(it.data.text)) == 1", resourceName="one"),
        rule_body("unscoped", namespace, "size(it.items) > 1", resource="namespaces"),
        rule_body("manual", namespace, ""),
        rule_body("no-object", namespace, "true", resourceName="two"),
        rule_body("no-api", namespace, "true", apiVersion="absent.example/v1"),
        rule_body("no-boolean", namespace, "it.items"),
    ]
    for body in bodies:
        await client.create(CustomRule, body)
    await tailor(client, namespace, "all", [body["metadata"]["name"] for body in bodies])
    await tailor(client, namespace, "good", ["passes", "manual"])

    result, checks = await scanned(client, namespace, "a", "all", tmp_path)
    errors = dict.fromkeys(("no-object", "no-api", "no-boolean"), "ERROR")
    assert statuses(checks) == {"passes": "PASS", "unscoped": "PASS", "manual": "MANUAL", **errors}
    assert "no such API" in checks["no-api"].warnings[0]
    assert result.metadata.annotations[marks.SCAN_RESULT] == "NON-COMPLIANT"
    assert "no-api, no-boolean, no-object" in result.data["warnings"]

    result, _ = await scanned(client, namespace, "b", "good", tmp_path)
    assert result.metadata.annotations[marks.SCAN_RESULT] == "COMPLIANT"
    result, checks = await scanned(client, namespace, "c", "absent", tmp_path)
    assert (result.metadata.annotations[marks.SCAN_RESULT], checks) == ("ERROR", {})
    assert "no Profile 'absent'" in result.data["error-msg"]
    assert not list(tmp_path.iterdir())


async def controlling(client, namespace):
    async with open_cache(client) as cache, open_context(client, cache, "test") as context:
        await custom_rule.run(context, ComplianceSettings(namespace=namespace))


async def until_phase(client, key, phase):
    async def reached():
        rule = await client.get(CustomRule, *key)
        is_current = rule.status.observed_generation == rule.metadata.generation
        return is_current and rule.status.phase == phase and rule

    return await eventually(reached)


async def test_a_custom_rule_says_whether_it_compiles(client, namespace):
    key = (await client.create(CustomRule, rule_body("a", namespace, "most == '3'"))).key
    async with background(controlling(client, namespace)):
        rule = await until_phase(client, key, "Error")
        assert (
            rule.status.error_message == "spec.expression: line 1:1: undeclared reference to 'most'"
        )

        variable = {"metadata": {"name": "most", "namespace": namespace}}
        await client.create(Variable, variable | {"id": "x", "title": "-", "type": "number"})
        assert not (await until_phase(client, key, "Ready")).status.error_message

        await client.patch(CustomRule, key, {"metadata": {"annotations": {marks.OFFENDERS: "1"}}})
        settled = await until_phase(client, key, "Error")
        assert "must give list" in settled.status.error_message

    # One worker takes the rules in turn, so the first has been looked at once this one is done.
    async with background(controlling(client, namespace)):
        for name in "bc":
            later = await client.create(CustomRule, rule_body(name, namespace, "true"))
            await until_phase(client, later.key, "Ready")
    assert await client.get(CustomRule, *key) == settled


def test_only_the_worker_loads_the_library():
    modules = ["controllers.custom_rule", "cel.builtin", "cel.scanner", "pods.cel_scanner"]
    imports = "; ".join(f"import nodesmith.compliance.{module}" for module in modules)
    code = f"{imports}; import sys; sys.exit('cel_expr_python' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


async def test_upstreams_samples_under_upstreams_crds(request, tmp_path):
    samples, plane = samples_of("compliance"), request.getfixturevalue("own_cluster")
    namespace = ComplianceSettings().namespace
    hco = Resource("hco.kubevirt.io/v1beta1", "HyperConverged", "hyperconvergeds", namespaced=True)
    install(plane, [*(crd.body for crd in read_manifests([samples / "crds"])), schemaless_crd(hco)])
    for name in (namespace, "openshift-cnv"):
        plane.kubectl("create", "namespace", name)
        plane.kubectl("create", "serviceaccount", "default", "-n", name)
    plane.kubectl("create", "serviceaccount", "default", "-n", "kube-system")
    files = [*samples.glob("manifests/kubevirt-*"), *samples.glob("manifests/customrule-*")]
    plane.kubectl("apply", *(f"--filename={file}" for file in files))
    virtual = [file.stem for file in files[:-1]]

    def configure(**spec):
        metadata = {"name": "kubevirt-hyperconverged", "namespace": "openshift-cnv"}
        body = {"apiVersion": hco.api_version, "kind": hco.kind, "metadata": metadata, "spec": spec}
        plane.kubectl("apply", "-f", "-", stdin=json.dumps(body))

    async with Client(await load_credentials(plane.kubeconfig)) as client:

        async def run(name, profile):
            return (await scanned(client, namespace, name, profile, tmp_path))[1]

        async def phases():
            return [rule.status.phase for rule in await client.list(CustomRule)]

        async with background(controlling(client, namespace)):
            await until_equal(phases, ["Ready"] * 4)
        await tailor(client, namespace, "virt", virtual)
        configure(featureGates={"nonRoot": True})
        checks = await run("a", "virt")
        assert statuses(checks) == dict.fromkeys(virtual, "PASS")
        assert {check.severity for check in checks.values()} == {"medium"}
        configure(
            storageImport={"insecureRegistries": ["a"]},
            permittedHostDevices={"pciHostDevices": [1]},
        )
        assert statuses(await run("b", "virt")) == dict.fromkeys(virtual, "FAIL")

        await client.create(Pod, pod_body("root", "node", namespace=namespace))
        (check,) = (await run("c", "custom-security-checks")).values()
        assert check.status == "FAIL"
        assert check.warnings[0].startswith("Pod(s) found")
        assert "no such key: runAsNonRoot" in check.warnings[1]

        spec = {"contentFile": "x", "contentImage": "x"}
        body = {"metadata": {"name": "x", "namespace": namespace}, "spec": spec}
        content = read_cel_content((samples / "content/cel-content-test.yaml").read_bytes(), "x")
        for member in cel_members(await client.create(ProfileBundle, body), content):
            await client.create(type(member), to_json(member))
        assert set(statuses(await run("d", "x-cel-e2e-test-profile")).values()) == {"PASS"}
        plane.kubectl("create", "namespace", "open")
        checks = statuses(await run("e", "x-cel-e2e-test-profile"))
        assert checks.pop("check-namespaces-have-network-policies") == "FAIL"
        assert list(checks.values()) == ["PASS"] * 3
