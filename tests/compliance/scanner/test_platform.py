"""The real oscap, on objects of a real API server."""

import contextlib
import json
import lzma
from collections import Counter

import pytest

from nodesmith.compliance.pods.platform_scanner import ACCOUNT
from nodesmith.compliance.scanner import dump, filters
from nodesmith.compliance.scanner.platform import scan_platform
from nodesmith.install.roles import grants, placed
from nodesmith.kube.core import ConfigMap
from nodesmith.kube.meta import Key
from tests.support import scap
from tests.support.accounts import signed_in
from tests.support.proxy import faulty_proxy, refusal
from tests.support.samples import samples_of
from tests.support.scanner import job_for, message, results
from tests.support.scap import API_ROOT, endpoint, rule, text_file, yaml_file


@pytest.fixture
def scan(tmp_path):
    async def run(client, *rules, **stream):
        content = scap.write_stream(tmp_path / "content", *rules, **stream)
        return await scan_platform(client, job_for(tmp_path, content))

    return run


def reading(name, path, query, equals=None, *, jq="", exists=True, quiet=False):
    check = yaml_file(f"{API_ROOT}/dumps/{name}#1", query, equals, exists=exists)
    return rule(name, check, warnings=[endpoint(path, jq=jq, dump=f"/dumps/{name}#1", quiet=quiet)])


def create(cluster, *objects):
    listed = {"apiVersion": "v1", "kind": "List", "items": objects}
    cluster.kubectl("create", "--validate=false", "-f", "-", stdin=json.dumps(listed))


async def test_pages_filters_and_templates_reach_the_rules(scan, client, namespace, monkeypatch):
    monkeypatch.setattr(dump, "PAGE_SIZE", 2)
    for number in range(5):
        metadata = {"name": f"c{number}", "namespace": namespace, "labels": {"ours": "yes"}}
        data = {"config": "tls:\n  version: new\n"}
        await client.create(ConfigMap, {"metadata": metadata, "data": data})
    maps = "/api/v1/namespaces/{{.where}}/configmaps"

    async with faulty_proxy(client) as proxy:
        outcome = await scan(
            proxy.client,
            reading("all", f"{maps}?labelSelector=ours", ".n", "5", jq="{n: .items | length}"),
            reading("kind", f"{maps}?labelSelector=ours", ".kind", "ConfigMapList"),
            reading("yaml", f"{maps}/c0", ".tls.version", "new", jq=".data.config"),
            reading("wrong", f"{maps}/c0", ".tls.version", "old", jq=".data.config"),
            reading("no_list", f"{maps}/c0", ".n", "0", jq="{n: [.spec.ports[]] | length}"),
            reading("no_env", f"{maps}/c0", ".n", "false", jq='{n: env | has("PATH")}'),
            reading("first", f"{maps}/c1", ".n", "1", jq="{n: (1, 2)}"),
            values=[scap.value("where", namespace)],
        )

    found = results(outcome)
    assert found.pop("wrong") == "fail"
    assert list(found.values()) == ["pass"] * 6, found
    assert outcome.warnings.endswith("/c1 gives several results; the first counts.")
    assert {seen.method for seen in proxy.requests} == {"GET"}
    asked = Counter(seen.path.rpartition("/")[2] for seen in proxy.requests)
    assert (asked["configmaps"], asked["c0"]) == (3, 1)


async def test_what_was_not_fetched_passes_nothing(scan, client, tmp_path):
    def lacking(name, path, **options):
        return reading(name, path, ".insecure", exists=False, **options)

    def not_found(name, **options):
        path = f"/api/v1/namespaces/default/configmaps/{name}"
        check = text_file(API_ROOT + path, "^# kube-api-error=NotFound$")
        return rule(name, check, warnings=[endpoint(path, **options)])

    async with faulty_proxy(client) as proxy:
        proxy.intercept = lambda seen: refusal(403) if seen.path.endswith("/pods") else None
        outcome = await scan(
            proxy.client,
            lacking("forbidden", "/api/v1/pods"),
            lacking("proxy", "/api/v1/nodes/a/proxy/configz"),
            lacking("unfit", "/version", jq=".gitVersion | fromjson"),
            rule("unasked", yaml_file(f"{API_ROOT}/api/v1/services", ".bad", exists=False)),
            rule(
                "escape",
                yaml_file(f"{API_ROOT}/../../../out", ".bad", exists=False),
                warnings=[endpoint("/version", dump="/../../../out")],
            ),
            rule("node_file", text_file("/etc/inetd.conf", "telnet", exists=False)),
            rule("package", scap.dpkg("telnetd", installed=False)),
            lacking("hollow", "/api/v1/nodes/gone"),
            lacking("optional", "/api/v1/nodes/gone", quiet=True),
            reading("required", "/api/v1/nodes/gone", ".kind", "Node"),
            not_found("loud"),
            not_found("quiet", quiet=True),
        )

    assert results(outcome) == {
        **dict.fromkeys(("forbidden", "proxy", "unfit", "unasked", "escape"), "error"),
        **dict.fromkeys(("node-file", "package"), "notapplicable"),
        **dict.fromkeys(("loud", "quiet", "optional"), "pass"),
        "hollow": "notchecked",
        "required": "fail",
    }
    assert outcome.exit_code == "2"
    assert "account may not read it" in message(outcome, "forbidden")
    assert "Could not fetch /api/v1/pods" in outcome.warnings
    assert "configmaps/loud" in outcome.warnings
    assert "quiet" not in outcome.warnings
    assert not any("proxy" in seen.path for seen in proxy.requests)
    assert not list(tmp_path.rglob("out"))


async def test_an_outage_is_waited_out_and_other_errors_are_fatal(scan, client):
    version = reading("version", "/version", ".major", "1")
    async with faulty_proxy(client) as proxy:
        proxy.answer_next(refusal(503), refusal(500))
        patient = await scan(proxy.client, version)
        proxy.intercept = lambda seen: refusal(400)
        refused = await scan(proxy.client, version)

    assert results(patient) == {"version": "pass"}
    assert (refused.exit_code, refused.findings) == ("1", None)
    assert refused.error.startswith("cannot fetch /")
    assert "refused by the proxy" in refused.error


@pytest.mark.parametrize(
    ("jq", "seconds", "cause"),
    [("until(false; .)", 0.5, "did not end within 0.5 s"), (".[", 60, "syntax error")],
)
async def test_an_endless_or_broken_filter_is_fatal(scan, client, monkeypatch, jq, seconds, cause):
    monkeypatch.setattr(filters, "FILTER_SECONDS", seconds)
    outcome = await scan(client, reading("version", "/version", ".major", "1", jq=jq))
    assert outcome.exit_code == "1"
    assert cause in outcome.error


async def test_the_openshift_sample_applies_once_the_cluster_says_it_is_one(
    cluster, namespace, tmp_path
):
    samples = samples_of("compliance") / "content"
    content = tmp_path / "ssg-ocp4-ds.xml"
    content.write_bytes(lzma.decompress((samples / "ssg-ocp4-ds-suppressed.xml.xz").read_bytes()))
    (tmp_path / "tailoring.xml").write_bytes((samples / "tailored-profile.xml").read_bytes())
    account = Key(ACCOUNT.account, namespace)
    cluster.kubectl("create", "serviceaccount", account.name, "-n", namespace)
    create(cluster, *grants(namespace, account, placed(ACCOUNT.permissions, namespace)))
    cis = job_for(tmp_path, content, profile=scap.profile_id("cis"))
    tailored = job_for(tmp_path, content, profile="hypershift-profile", tailoring=tmp_path)

    async with signed_in(cluster, account) as client:
        plain = await scan_platform(client, cis)
        with posing_as_openshift(cluster):
            posing = await scan_platform(client, tailored)

    assert set(results(plain).values()) == {"notapplicable"}
    reason = plain.warnings.splitlines()[0]
    assert "cpe:/a:redhat:openshift_container_platform:4.1," in reason
    assert "the cluster is Kubernetes v1." in reason
    assert "without OpenShift" in reason
    found = results(posing)
    assert found["kubeadmin-removed"] == "pass"
    assert found["api-server-encryption-provider-cipher"] == "fail"
    assert found["api-server-anonymous-auth"] == "pass"
    assert found["ocp-idp-no-htpasswd"] == "notchecked"
    assert "may not read" not in posing.warnings


@contextlib.contextmanager
def posing_as_openshift(cluster):
    group, schema = "config.openshift.io", {"type": "object"}
    schema["x-kubernetes-preserve-unknown-fields"] = True
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"plural": "clusteroperators", "kind": "ClusterOperator"}
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"clusteroperators.{group}"},
        "spec": {"group": group, "scope": "Cluster", "names": names, "versions": [version]},
    }
    create(cluster, definition)
    cluster.kubectl("wait", "--for=condition=Established", f"crd/clusteroperators.{group}")
    operator = {
        "apiVersion": f"{group}/v1",
        "kind": "ClusterOperator",
        "metadata": {"name": "openshift-apiserver"},
        "status": {"versions": [{"name": "operator", "version": "4.12.0"}]},
    }
    try:
        create(cluster, operator)
        yield
    finally:
        cluster.kubectl("delete", f"crd/clusteroperators.{group}")
