import lzma

import pytest

from nodesmith.compliance import marks
from nodesmith.compliance.api import Profile, ProfileBundle, Rule, TailoredProfile, Variable
from nodesmith.compliance.bundles.parser import parse
from nodesmith.compliance.content.datastream import read_benchmark
from nodesmith.compliance.content.fixes import remediations_of
from nodesmith.compliance.content.selection import resolve
from nodesmith.compliance.content.tailoring import read_tailoring
from nodesmith.compliance.content.template import render
from nodesmith.errors import InputError
from nodesmith.kube.client import Client
from nodesmith.kube.credentials import load_credentials
from tests.compliance.bundles.rig import Rig, install_crds
from tests.support.samples import samples_of
from tests.support.scap import value_id

# Its first two lines of YAML are run together.
BROKEN_FIX = "kubelet_configure_tls_cipher_suites_openshiftapiserver_operator"


@pytest.fixture
def samples():
    return samples_of("compliance")


@pytest.fixture
def stream(samples, tmp_path):
    packed = samples / "content/ssg-ocp4-ds-suppressed.xml.xz"
    (tmp_path / "ssg-ocp4-ds.xml").write_bytes(lzma.decompress(packed.read_bytes()))
    return tmp_path / "ssg-ocp4-ds.xml"


def test_fixes_and_endpoints_render(stream):
    benchmark = read_benchmark(stream)
    values = resolve(benchmark, "").values
    fixed = [rule for rule in benchmark.rules.values() if rule.fixes]
    assert len(fixed) == 37
    for rule in fixed:
        if rule.fixes[0].id == BROKEN_FIX:
            with pytest.raises(InputError, match=f"fix {BROKEN_FIX}:2: invalid YAML"):
                remediations_of(rule, values)
            continue
        fixes = remediations_of(rule, values)
        assert fixes
        for fix in fixes:
            assert "{{" not in str(fix.object)
            assert marks.UNSET_VALUE not in fix.annotations
    endpoints = [endpoint for rule in benchmark.rules.values() for endpoint in rule.endpoints]
    assert len(endpoints) > 100
    for endpoint in endpoints:
        assert render(endpoint.path, values).text.startswith("/")
        assert "{{" not in render(endpoint.filter + endpoint.dump, values).text


def test_a_wrapped_tailoring_resolves(samples, stream):
    benchmark = read_benchmark(stream)
    tailoring = read_tailoring((samples / "content/tailored-profile.xml").read_bytes())
    resolved = resolve(benchmark, "hypershift-profile", tailoring)
    assert set(resolved.rules) >= set(resolve(benchmark, "profile_cis").rules)
    assert resolved.values.keys() == benchmark.values.keys()
    [profile] = tailoring.profiles.values()
    assert profile.set_values[value_id("jqfilter")].startswith('.data["config.yaml"]')


@pytest.fixture(params=["ours", "upstream"])
async def either_rig(request, samples):
    if request.param == "ours":
        cluster = request.getfixturevalue("cluster")
        request.getfixturevalue("content_crds")
    else:
        cluster = request.getfixturevalue("own_cluster")
        install_crds(cluster, "\n".join(file.read_text() for file in samples.glob("crds/*.yaml")))
    cluster.kubectl("create", "namespace", "content-samples")
    async with Client(await load_credentials(cluster.kubeconfig)) as client:
        yield Rig(cluster, client, "content-samples")


async def test_the_samples_become_objects(either_rig, samples, stream):
    rig, cel = either_rig, samples / "content/cel-content-test.yaml"
    for kind in ("profilebundle", "tailoredprofile"):
        manifest = samples / f"manifests/compliance.openshift.io_v1alpha1_{kind}_cr.yaml"
        rig.cluster.kubectl("apply", "--validate=strict", "-n", rig.namespace, "-f", manifest)
    async with rig.operator():
        await rig.run_parser("ocp4", stream, cel)
        bundle = await rig.reaches(ProfileBundle, "ocp4", "VALID")
        await rig.reaches(ProfileBundle, "kubernetes", "VALID")
        # The sample names rules that this release of the content no longer has.
        name = "example-tailoredprofile"
        await rig.reaches(TailoredProfile, name, "ERROR", "spec.disableRules: Rule 'ocp4-")
        scc = [{"name": "ocp4-scc-limit-root-containers", "rationale": "Tested elsewhere."}]
        await rig.edit(TailoredProfile, name, disableRules=scc, setValues=None)
        await rig.reaches(TailoredProfile, name, "READY")

    profiles, rules, variables = [await rig.members(k, "ocp4") for k in (Profile, Rule, Variable)]
    assert (len(profiles), len(rules), len(variables)) == (11 + 1, 400 + 4, 59)
    assert sum(bool(rule.available_fixes) for rule in rules.values()) == 36
    assert len(profiles["ocp4-cis"].rules) == 115
    assert all(set(profile.rules) <= set(rules) for profile in profiles.values())
    types = {name: p.metadata.annotations[marks.PRODUCT_TYPE] for name, p in profiles.items()}
    assert all((kind == "Node") == name.endswith("-node") for name, kind in types.items())
    assert rules["ocp4-check-no-privileged-containers"].inputs[0].name == "pods"

    before = len(rig.writes())
    await parse(rig.client, bundle, stream, cel)
    assert rig.writes()[before:] == []
