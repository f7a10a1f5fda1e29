"""What is rendered from options and facts, with no cluster."""

import dataclasses
import json

import pytest
import yaml

from nodesmith import __version__
from nodesmith.errors import InputError
from nodesmith.fleet.areas import AREAS, select_areas
from nodesmith.install.options import InstallOptions
from nodesmith.install.plan import Facts, installed_plan, make_plan
from nodesmith.install.preview import assumed_apis, preview, preview_target
from nodesmith.install.readiness import Pod, lacks
from nodesmith.kube.core import ConfigMap, Deployment, Namespace
from tests.support.builders import build

OPENSHIFT = Facts(assumed_apis(["security.openshift.io"]))
PLAIN = Facts()
TUNING = "openshift-cluster-node-tuning-operator"
DEVICES = "dra-driver-sriov"
COMPLIANCE = "openshift-compliance"
WORKLOADS = {"deployments", "replicasets", "statefulsets", "daemonsets", "jobs", "cronjobs"}
WRITES = {"create", "update", "patch", "delete", "deletecollection", "*"}


def rendered(facts=PLAIN, **fields):
    return preview(InstallOptions(**fields), facts)


def of_kind(objects, *kinds):
    return [body for body in objects if body["kind"] in kinds]


def rights(objects):
    """Return (namespace, resource, verb) for all that the roles allow."""
    return {
        (role["metadata"].get("namespace", ""), resource, verb)
        for role in of_kind(objects, "Role", "ClusterRole")
        for rule in role.get("rules", ())
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }


def settings_of(objects):
    return yaml.safe_load(of_kind(objects, "ConfigMap")[0]["data"]["settings.yaml"])


def pod_of(objects):
    return of_kind(objects, "Deployment")[0]["spec"]["template"]["spec"]


def after(objects, **data):
    [stored] = of_kind(objects, "ConfigMap")
    return Facts(installed=build(ConfigMap, stored | {"data": stored["data"] | data}))


def test_optimize_patches_workloads_but_makes_and_deletes_none():
    allowed = rights(rendered(OPENSHIFT, areas=select_areas(["optimize"])))
    assert {verb for _, what, verb in allowed if what in WORKLOADS} & WRITES == {"patch"}
    assert {verb for _, what, verb in allowed if what == "secrets"} <= {"get"}
    assert not [right for right in allowed if "*" in right]


def test_otherwise_no_workload_is_writable_and_secrets_are_listed_only_at_home():
    others = [area for area in select_areas() if area.name != "optimize"]
    allowed = rights(rendered(OPENSHIFT, areas=others))
    assert {(ns, what) for ns, what, verb in allowed if what in WORKLOADS and verb in WRITES} == {
        (TUNING, "daemonsets"),
        (COMPLIANCE, "deployments"),
    }
    assert {(ns, verb) for ns, what, verb in allowed if what == "pods" and verb in WRITES} == {
        ("", "delete"),
        (COMPLIANCE, "create"),
        (COMPLIANCE, "delete"),
    }
    secrets = {(ns, verb) for ns, what, verb in allowed if what == "secrets"}
    # Bootstrap tokens, which have to be read back to be reused.
    assert {verb for ns, verb in secrets if ns == "kube-system"} == {"get", "create", "delete"}
    assert {ns for ns, _ in secrets} == {"nodesmith", "kube-system", COMPLIANCE}
    assert not [right for right in allowed if "*" in right]


def test_an_area_that_is_left_out_is_granted_nothing():
    granted = rights(rendered(areas=select_areas(["tuning"])))
    others = {"secrets", "machines", "pods/eviction", "nodes/proxy", "compliancescans"}
    assert others.isdisjoint(what for _, what, _ in granted)
    assert {where for where, what, _ in granted if what == "configmaps"} == {TUNING}


@pytest.mark.parametrize("enabled", [False, True])
def test_tuning_may_remove_pods_only_if_it_is_to_reboot_nodes(enabled):
    settings = {"tuning": {"reboots": {"enabled": enabled}}}
    granted = rights(rendered(areas=select_areas(["tuning"]), settings=settings))
    removal = {("", "pods/eviction", "create"), ("", "pods", "delete")}
    assert granted & removal == (removal if enabled else set())
    assert {("", "nodes", "patch"), ("", "disruptionledgers", "patch")} <= granted


def test_the_client_ca_is_readable_only_where_metrics_need_it():
    wanted = ("kube-system", "configmaps", "watch")
    assert wanted in rights(rendered(settings={"metrics": {"tls": {}}}))
    assert wanted not in rights(rendered(settings={"metrics": {"tls": {"clientCAFile": "/ca"}}}))


@pytest.mark.parametrize(
    ("facts", "written", "stock"),
    [(PLAIN, {}, False), (PLAIN, {"stock": True}, True), (OPENSHIFT, {}, True)],
)
def test_stock_tuning_is_off_outside_openshift_unless_asked_for(facts, written, stock):
    plan = make_plan(InstallOptions(settings={"tuning": written}), facts)
    assert plan.settings.tuning.stock is stock


def test_openshift_picks_the_user_and_gives_the_agents_their_scc():
    scc = ("", "securitycontextconstraints", "use")
    assert scc in rights(rendered(OPENSHIFT))
    assert scc not in rights(rendered())
    assert "runAsUser" not in pod_of(rendered(OPENSHIFT))["securityContext"]
    assert pod_of(rendered())["securityContext"]["runAsUser"] > 0


@pytest.mark.parametrize(
    ("name", "live", "level"),
    [("nodesmith", None, "restricted"), ("nodesmith", "baseline", None), ("shared", None, None)],
)
def test_only_our_own_namespace_is_restricted(name, live, level):
    label = "pod-security.kubernetes.io/enforce"
    home = live and build(Namespace, {"metadata": {"name": name, "labels": {label: live}}})
    levels = {
        body["metadata"]["name"]: body["metadata"].get("labels", {}).get(label)
        for body in of_kind(rendered(Facts(home=home), namespace=name), "Namespace")
    }
    privileged = dict.fromkeys((TUNING, DEVICES, COMPLIANCE), "privileged")
    assert levels == {name: level, "turbo": None} | privileged


def test_optional_objects_need_their_api_and_the_vpa_a_wish_too():
    optional = ("VerticalPodAutoscaler", "ServiceMonitor", "PrometheusRule")
    served = Facts(assumed_apis(["autoscaling.k8s.io", "monitoring.coreos.com"]))
    assert of_kind(rendered(vpa=True), *optional) == []
    assert [body["kind"] for body in of_kind(rendered(served), *optional)] == list(optional[1:])
    objects = rendered(served, vpa=True, name="machine-controller-manager")
    [vpa, _, alerts] = of_kind(objects, *optional)
    assert vpa["metadata"]["name"] == "machine-controller-manager-vpa"
    assert alerts["spec"]["groups"][0]["rules"][0]["alert"] == "MachineControllerManagerDown"


def test_a_listener_that_is_off_has_no_probe_or_service():
    objects = rendered(settings={"health": {"port": 0}, "metrics": {"port": 0}})
    assert of_kind(objects, "Service") == []
    assert {"ports", "livenessProbe"}.isdisjoint(pod_of(objects)["containers"][0])


def test_the_split_layout_has_no_right_over_the_control_clusters_nodes():
    options = InstallOptions(areas=select_areas(["machines"]), target_secret="shoot")
    control, target = preview(options, PLAIN), preview_target(options, PLAIN)
    assert {what for _, what, _ in rights(control)}.isdisjoint({"nodes", "pods", "pods/eviction"})
    assert {("", "nodes", "delete"), ("kube-system", "secrets", "create")} <= rights(target)
    assert "serviceaccounts/token" not in {what for _, what, _ in rights(target)}
    assert {"name": "target", "secret": {"secretName": "shoot"}} in pod_of(control)["volumes"]


def test_an_upgrade_without_the_flag_keeps_the_target():
    first = rendered(Facts(has_target_access=True))
    assert settings_of(first)["machines"]["targetTokenSecret"] == "nodesmith-target"
    assert of_kind(first, "Secret") == []
    assert rendered(after(first)) == first
    moved = rendered(after(first), target_secret="theirs")
    assert "targetTokenSecret" not in settings_of(moved)["machines"]


@pytest.mark.parametrize(
    ("stored", "release", "fields", "warning"),
    [
        ("image: old", "0.0.9", {}, "image old is remembered from nodesmith 0.0.9"),
        ("image: old", None, {}, "from an earlier nodesmith"),
        ("image: old", __version__, {}, ""),
        ("image: old", "0.0.9", {"image": "new"}, ""),
        ("image: old", "0.0.9", {"settings": {"image": "new"}}, ""),
        ("image: old", "0.0.9", {"settings": {"image": None}}, ""),
        ("{}", None, {}, ""),
    ],
)
def test_an_image_from_another_release_is_stale_until_one_is_given(
    stored, release, fields, warning
):
    record = {"version": 1, "areas": ["fleet"]} | ({"imageRelease": release} if release else {})
    facts = after(rendered(), **{"settings.yaml": stored, "installation.json": json.dumps(record)})
    found = make_plan(InstallOptions(**fields), facts).stale_image
    assert (warning in found, bool(found)) == (True, bool(warning))
    assert make_plan(InstallOptions(), after(rendered(facts, **fields))).stale_image == found


def test_settings_are_merged_and_their_text_is_kept_while_no_value_changes():
    text = "# Ours.\nlog: {level: debug, format: json}\ntuning: {stock: true}\n"
    facts = after(rendered(), **{"settings.yaml": text})
    assert make_plan(InstallOptions(), facts).settings_text == text
    merged = settings_of(rendered(facts, image="new", settings={"log": {"format": None}}))
    assert (merged["log"], merged["tuning"], merged["image"]) == (
        {"level": "debug"},
        {"stock": True},
        "new",
    )


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"name": "1st"}, "cannot name an installation"),
        ({"name": 'a"b'}, "cannot name an installation"),
        ({"namespace": "a,b=c"}, "not a namespace"),
        ({"replicas": -1}, "-1 replicas"),
        ({"image": "a b"}, "white space"),
        ({"pull_secrets": ("../x",)}, "cannot be the name"),
        ({"settings": {"tuning": {"stok": True}}}, "stok"),
        ({"settings": {"tuning": "on"}}, "tuning"),
        ({"settings": {"machines": {"targetKubeconfig": "/x"}}}, "--target-secret"),
        ({"replicas": 2, "settings": {"leaderElection": {"enabled": False}}}, "several replicas"),
        ({"areas": select_areas(["tuning"]), "target_secret": "x"}, "no area among tuning"),
    ],
)
def test_bad_options_are_refused_with_their_cause(fields, complaint):
    with pytest.raises(InputError, match=complaint):
        rendered(**fields)


@pytest.mark.parametrize(
    ("key", "text", "complaint"),
    [
        ("installation.json", '{"version": 2, "areas": []}', "newer nodesmith"),
        ("installation.json", '{"version": 1, "areas": ["future"]}', "newer nodesmith"),
        ("settings.yaml", "\nlogs: {}", "ConfigMap nodesmith/nodesmith:2"),
    ],
)
def test_what_is_installed_is_never_guessed(key, text, complaint):
    with pytest.raises(InputError, match=complaint):
        installed_plan(InstallOptions(), after(rendered(), **{key: text}))


def test_rendering_changes_none_of_its_inputs():
    options = InstallOptions(settings={"tuning": {"workers": 2}}, areas=AREAS)
    before = repr(dataclasses.asdict(options))
    assert preview(options, OPENSHIFT) == preview(options, OPENSHIFT)
    assert repr(dataclasses.asdict(options)) == before
    assert "podSecurityLabelSync" not in str(preview(options, PLAIN))


def condition(aspect, status="True", **fields):
    return {"type": aspect, "status": status, **fields}


DONE = [condition("Available"), condition("Progressing", reason="NewReplicaSetAvailable")]
READY = {"phase": "Running", "conditions": [condition("Ready")]}
PULLING = {"containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]}
UNPLACED = {"conditions": [condition("PodScheduled", "False", message="no nodes")]}


@pytest.mark.parametrize(
    ("status", "pods", "expected"),
    [
        ({}, [READY, {"phase": "Failed"}], []),
        ({"observedGeneration": 1}, [READY], ["has not seen"]),
        ({}, [READY, READY], ["2 pods exist"]),
        ({"conditions": DONE[:1]}, [READY], ["rollout is not done"]),
        ({"availableReplicas": 0}, [PULLING], ["0 of 1", "ImagePullBackOff"]),
        ({"availableReplicas": 0}, [UNPLACED], ["0 of 1", "not scheduled: no nodes"]),
        ({"conditions": [*DONE, condition("ReplicaFailure", message="quota")]}, [], ["quota"]),
    ],
)
def test_a_wait_names_what_is_missing(status, pods, expected):
    status = {"observedGeneration": 2, "availableReplicas": 1, "conditions": DONE} | status
    deployment = build(Deployment, {"metadata": {"generation": 2}, "status": status})
    found = lacks(deployment, [build(Pod, {"metadata": {}, "status": each}) for each in pods])
    assert all(part in text for part, text in zip(expected, found, strict=True)), found


def test_a_port_for_both_health_and_metrics_is_listed_once():
    objects = rendered(settings={"health": {"port": 9000}, "metrics": {"port": 9000}})
    [container] = pod_of(objects)["containers"]
    assert container["ports"] == [{"name": "metrics", "containerPort": 9000, "protocol": "TCP"}]
    assert container["livenessProbe"]["httpGet"]["port"] == "metrics"
    assert container["readinessProbe"]["httpGet"]["port"] == "metrics"
    [policy] = of_kind(objects, "NetworkPolicy")
    assert policy["spec"]["ingress"] == [{"ports": [{"port": 9000, "protocol": "TCP"}]}]


def test_compliance_adds_its_metrics_port_and_its_alert():
    objects = rendered(Facts(assumed_apis(["monitoring.coreos.com"])))
    [service], [alerts] = of_kind(objects, "Service"), of_kind(objects, "PrometheusRule")
    assert [(port["port"], port.get("targetPort")) for port in service["spec"]["ports"]] == [
        (10258, None),
        (8585, 10258),
    ]
    assert "NonCompliant" in [rule["alert"] for rule in alerts["spec"]["groups"][0]["rules"]]
    [service] = of_kind(rendered(settings={"metrics": {"port": 8585}}), "Service")
    assert [port["port"] for port in service["spec"]["ports"]] == [8585]


def test_no_role_of_ours_is_aggregated_into_another():
    """Kubernetes would create the aggregated one again, if an uninstall deleted both at once."""
    roles = [body for body in preview(InstallOptions(), Facts()) if body["kind"] == "ClusterRole"]
    selected = {
        label
        for role in roles
        for selector in role.get("aggregationRule", {}).get("clusterRoleSelectors", ())
        for label in selector["matchLabels"]
    }
    assert selected
    assert not selected.intersection(key for role in roles for key in role["metadata"]["labels"])
