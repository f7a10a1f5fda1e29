"""The Helm chart renders what `install --dry-run` prints."""

import functools
import json
import pickle
import re
from dataclasses import replace

import pytest
import yaml
from typer.testing import CliRunner

from nodesmith.cli.main import app
from nodesmith.errors import InputError
from nodesmith.fleet.areas import AREAS
from nodesmith.fleet.settings import DEFAULT_IMAGE, Settings
from nodesmith.install import kinds, render
from nodesmith.install.options import InstallOptions
from nodesmith.install.plan import Facts, make_plan
from nodesmith.install.preview import assumed_apis
from scripts.chart.files import CHART, GENERATED, files, spelt_out
from scripts.chart.variants import NAMESPACED

NAMES = [area.name for area in NAMESPACED]
OPENSHIFT = ["security.openshift.io/v1"]
OPTIONAL = [f"{each.api_version}/{each.kind}" for each in kinds.OPTIONAL]

# Each setting on which an installed object depends, with a value that is not its default.
SHAPING = {
    "health": {"port": 9000},
    "metrics": {"port": 9000},
    "machines": {"secretNamespaces": ["vault", "kube-system"], "targetKubeconfig": "none"},
    "tuning": {"reboots": {"enabled": True}},
    "devices": {
        "image": 'hub/"devices":2',
        "nodeSelector": {"sriov": "true"},
        "mode": "MULTUS",
        "interfacePrefix": "007",
        "deviceMetadata": True,
        "kubeletDirectory": "/data/$(HOME)/",
        "cniDirectory": "/usr/lib/cni",
        "healthPort": 9100,
        "vfs": {"policyNamespace": "sriov"},
    },
    "optimize": {
        "git": {"secretNamespace": "git", "secretNamespaces": ["argocd", "turbo"]},
        "consolidation": {"mode": "Automatic"},
        "moves": {"sccs": ["anyuid", "restricted"]},
    },
}
MOVING = {"consolidation": {"mode": "Manual"}}
RESIZING = {"sizing": {"otherKinds": "Manual"}}
SWITCHED_OFF = {
    "health": {"port": 0},
    "metrics": {"port": 0},
    "optimize": MOVING | {"git": {"enabled": False}, "moves": {"createSccAccounts": False}},
}


def only(*areas):
    return {"areas": {area.name: {"enabled": area.name in areas} for area in AREAS}}


def placed(**namespaces):
    values = {"areas": {area: {"namespace": name} for area, name in namespaces.items()}}
    return values, [f"--{area}-namespace={name}" for area, name in namespaces.items()]


def case(values=None, flags=(), *, settings=None, apis=(), name="nodesmith", home="nodesmith"):
    return (values or {}) | {"settings": settings or {}}, flags, apis, name, home


CASES = {
    "defaults": case(),
    "openshift": case(apis=OPENSHIFT + OPTIONAL),
    "every flag": case(
        {
            "image": {"repository": "hub:5000/x", "tag": "1.10"},
            "replicaCount": 2,
            "imagePullSecrets": [{"name": "a"}, {"name": "b"}],
            "priorityClassName": "high",
            "vpa": {"enabled": True},
            "targetSecret": "shoot",
        },
        [
            *("--image=hub:5000/x:1.10", "--replicas=2", "--pull-secret=a", "--pull-secret=b"),
            *("--priority-class=high", "--vpa", "--target-secret=shoot"),
        ],
        apis=OPTIONAL,
        name="k8s-ops",
        home="123",
    ),
    "own namespaces": case(*placed(**{name: f"my-{name}" for name in NAMES}), name="no"),
    "one namespace": case(*placed(**dict.fromkeys(NAMES, "true")), apis=OPENSHIFT),
    "shaping settings": case(settings=SHAPING, apis=OPENSHIFT + OPTIONAL),
    "switched off": case(settings=SWITCHED_OFF, apis=OPENSHIFT + OPTIONAL),
    "every scc": case(settings={"optimize": MOVING}, apis=OPENSHIFT),
    "no scc": case(settings={"optimize": RESIZING | {"moves": {"sccs": []}}}, apis=OPENSHIFT),
    "mutual tls": case(settings={"metrics": {"tls": {}}, "tuning": {"stock": True}}, apis=OPTIONAL),
    "own client ca": case(settings={"metrics": {"tls": {"clientCAFile": "/ca.crt"}}}),
    "empty namespace": case(settings={"machines": {"secretNamespaces": [""]}}),
    "no replica": case({"replicaCount": 0}, ["--replicas=0"], apis=OPTIONAL),
    "two areas": case(only("machines", "compliance"), ["--only=machines,compliance"]),
    "one area": case(only("devices"), ["--only=devices"]),
}


@functools.cache
def _parsed(document):
    return pickle.dumps(yaml.load(document, yaml.CSafeLoader))


def bodies_in(text):
    """Most of each text is the same CRDs, which are parsed once. Each caller gets its own copy."""
    documents = re.split(r"^---\n", text, flags=re.MULTILINE)
    return list(filter(None, (pickle.loads(_parsed(each)) for each in documents)))


def template(helm, values, *flags, name="nodesmith"):
    return bodies_in(helm("template", name, CHART, *flags, values=values))


def comparable(bodies):
    """Index objects, leaving out who manages them and the order of what has none."""
    indexed = {}
    for body in bodies:
        metadata = body["metadata"]
        for label in ("app.kubernetes.io/managed-by", "helm.sh/chart"):
            metadata.get("labels", {}).pop(label, None)
        if "rules" in body:
            body["rules"].sort(key=lambda rule: json.dumps(rule, sort_keys=True))
        if body["kind"] == "ConfigMap":
            body["data"] = {key: yaml.safe_load(text) for key, text in body["data"].items()}
        if body["kind"] == "DaemonSet":
            body["spec"]["template"]["spec"]["containers"][0]["env"].sort(key=lambda v: v["name"])
        indexed[body["kind"], metadata.get("namespace", ""), metadata["name"]] = body
    assert len(indexed) == len(bodies)
    return indexed


def test_the_generated_files_are_up_to_date():
    wanted = files()
    present = {str(path.relative_to(CHART)) for path in (CHART / GENERATED).rglob("*.yaml")}
    assert present <= wanted.keys(), "run `make format`"
    stale = [path for path, text in wanted.items() if (CHART / path).read_text() != text]
    assert not stale, "run `make format`"


def test_helm_finds_no_fault_in_the_chart(helm):
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART)


@pytest.mark.parametrize(("values", "flags", "apis", "name", "home"), CASES.values(), ids=CASES)
def test_the_chart_renders_what_install_prints(helm, tmp_path, values, flags, apis, name, home):
    config = tmp_path / "settings.yaml"
    config.write_text(json.dumps(values["settings"]))
    versions = ["/".join(api.split("/")[:2]) for api in apis]
    printed = CliRunner().invoke(
        app,
        [
            *("install", "--dry-run", f"--name={name}", f"--namespace={home}"),
            *(f"--config={config}", f"--image={DEFAULT_IMAGE}", *flags),
            *(f"--assume-api={version}" for version in versions),
        ],
        catch_exceptions=False,
    )
    wanted = comparable(bodies_in(printed.stdout))
    # Helm needs this one before it can store a release.
    del wanted["Namespace", "", home]
    served = [f"--api-versions={api}" for api in apis]
    rendered = template(helm, values, "--no-hooks", f"--namespace={home}", *served, name=name)
    found = comparable(rendered)
    assert sorted(found) == sorted(wanted)
    differing = [key for key in wanted if found[key] != wanted[key]]
    assert [found[key] for key in differing] == [wanted[key] for key in differing]


def leaves(section, path=()):
    for key, value in section.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value


def test_no_other_setting_shapes_an_object():
    """One that does needs a hole or a switch in scripts/chart/variants.py, and a case above."""
    options, facts = InstallOptions(), Facts(assumed_apis([*OPENSHIFT, "monitoring.coreos.com"]))

    def objects(settings):
        plan = make_plan(replace(options, settings=settings), facts)
        # The first is the ConfigMap.
        return render.namespaces(plan), render.commons(plan), render.control_objects(plan)[1:]

    known = {path for section in (SHAPING, SWITCHED_OFF) for path, _ in leaves(section)}
    known |= {("image",), ("devices", "nodeSelector"), *((name, "namespace") for name in NAMES)}
    # The chart refuses these.
    known |= {("tuning", "hosted", "enabled"), ("machines", "targetTokenSecret")}
    plain, tried, unknown = objects({}), 0, []
    for path, default in leaves(spelt_out(Settings())):
        changed = {bool: not default, int: 7, str: "other", list: ["other"]}.get(type(default))
        if path in known or changed is None:
            continue
        for key in reversed(path):
            changed = {key: changed}
        try:
            found = objects(changed)
        except InputError:
            continue
        tried += 1
        if found != plain:
            unknown.append(".".join(path))
    assert unknown == []
    assert tried > 30


def test_values_that_install_has_no_flag_for_reach_the_pods(helm):
    values = {
        "fullnameOverride": "ops",
        "image": {"digest": f"sha256:{'0' * 64}", "pullPolicy": "Always"},
        "openshift": True,
        "crds": {"skip": ["tuneds.tuned.openshift.io"]},
        "resources": {"limits": {"memory": "4Gi"}},
        "nodeSelector": {"infra": "true"},
        "tolerations": [{"key": "infra", "operator": "Exists"}],
        "podLabels": {"team": "a", "role": "not-the-selector"},
        "serviceAccount": {"annotations": {"eks.amazonaws.com/role-arn": "arn"}},
        "extraEnv": [{"name": "HTTPS_PROXY", "value": "proxy"}],
        "extraVolumes": [{"name": "tls", "secret": {"secretName": "tls"}}],
        "extraVolumeMounts": [{"name": "tls", "mountPath": "/etc/secrets"}],
    }
    found = {(each["kind"], each["metadata"]["name"]): each for each in template(helm, values)}
    operator = found["Deployment", "ops"]["spec"]["template"]
    for pod in (operator["spec"], found["Job", "ops-pre-delete"]["spec"]["template"]["spec"]):
        (container,) = pod["containers"]
        assert container["image"] == f"localhost/nodesmith@sha256:{'0' * 64}"
        assert container["imagePullPolicy"] == "Always"
        assert container["resources"]["limits"] == {"memory": "4Gi"}
        assert pod["nodeSelector"] == {"infra": "true", "kubernetes.io/os": "linux"}
        assert pod["tolerations"][2:] == values["tolerations"]
        assert "runAsUser" not in pod["securityContext"]
    assert operator["metadata"]["labels"].items() >= {"team": "a", "role": "ops"}.items()
    assert operator["spec"]["containers"][0]["env"] == values["extraEnv"]
    assert operator["spec"]["containers"][0]["volumeMounts"][-1:] == values["extraVolumeMounts"]
    assert operator["spec"]["volumes"][-1:] == values["extraVolumes"]
    account = found["ServiceAccount", "ops"]["metadata"]
    assert account["annotations"] == values["serviceAccount"]["annotations"]
    assert ("CustomResourceDefinition", "profiles.tuned.openshift.io") in found
    assert ("CustomResourceDefinition", "tuneds.tuned.openshift.io") not in found


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"replicas": 2}, "'replicas' not allowed"),
        ({"areas": {"tunning": {"enabled": True}}}, "'tunning' not allowed"),
        ({"areas": {"tuning": {"namespace": "Big"}}}, "/areas/tuning/namespace"),
        ({"settings": {"tuning": {"wrokers": 2}}}, "'wrokers' not allowed"),
        ({"settings": {"tuning": {"resyncPeriod": "5"}}}, "/settings/tuning/resyncPeriod"),
        ({"settings": {"image": "x"}}, "image.repository"),
        ({"settings": {"machines": {"targetKubeconfig": "/file"}}}, "set targetSecret"),
        ({"replicaCount": 2, "settings": {"leaderElection": {"enabled": False}}}, "act at once"),
        ({"fullnameOverride": "1st"}, "starting with a letter"),
        ({"settings": {"tuning": {"hosted": {"enabled": True}}}}, "use `nodesmith install`"),
        ({"settings": {"machines": {"targetTokenSecret": "token"}}}, "set targetSecret"),
        (only(), "every area is off"),
        (only("tuning") | {"targetSecret": "shoot"}, "machines, which is off"),
    ],
)
def test_a_mistake_in_the_values_gets_its_cause(helm, values, complaint):
    result = helm.attempt("template", "nodesmith", CHART, values=values)
    assert result.returncode
    assert complaint in result.stderr
