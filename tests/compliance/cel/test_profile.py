"""Each built-in rule passes on a hardened cluster, and fails on one change to it."""

import copy
import re
from pathlib import Path

import pytest

from nodesmith.compliance.cel.builtin import built_in_content, exempting
from nodesmith.compliance.cel.engine import Question, Source
from nodesmith.compliance.cel.worker import evaluate
from nodesmith.compliance.settings import ComplianceSettings, with_own_exempt

CONTENT = built_in_content()
RULES = {rule.name: rule for rule in CONTENT.rules}
DEFAULTS = {variable.id: variable.value for variable in CONTENT.variables}
RBAC = "rbac.authorization.k8s.io"
ENFORCE = "pod-security.kubernetes.io/enforce"
GONE = object()

CONTAINER = {
    "name": "app",
    "ports": [{"containerPort": 80}],
    "env": [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
    "securityContext": {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]},
    },
}
HARDENED = {
    "namespaces": {"metadata": {"name": "shop", "labels": {ENFORCE: "restricted"}}},
    "pods": {
        "metadata": {"name": "web", "namespace": "shop"},
        "spec": {
            "serviceAccountName": "default",
            "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [CONTAINER],
            "volumes": [{"name": "tmp", "emptyDir": {}}],
        },
    },
    "networkpolicies": {
        "metadata": {"name": "deny", "namespace": "shop"},
        "spec": {"podSelector": {}, "policyTypes": ["Ingress", "Egress"]},
    },
    "clusterroles": {
        "metadata": {"name": "team"},
        "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}],
    },
    "clusterrolebindings": {
        "metadata": {"name": "team"},
        "roleRef": {"kind": "ClusterRole", "name": "team"},
        "subjects": [{"kind": "Group", "name": "devs"}],
    },
    "nodes/proxy/configz": {
        "metadata": {"name": "node-1"},
        "kubeletconfig": {
            "authentication": {"anonymous": {"enabled": False}, "x509": {"clientCAFile": "/ca"}},
            "authorization": {"mode": "Webhook"},
            "makeIPTablesUtilChains": True,
            "rotateCertificates": True,
            "serverTLSBootstrap": True,
            "seccompDefault": True,
            "podPidsLimit": 4096,
            "tlsCipherSuites": ["TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384"],
        },
    },
}


def merged(base, change):
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return copy.deepcopy(change)
    both = base | {key: merged(base.get(key), v) for key, v in change.items() if v is not GONE}
    return {key: value for key, value in both.items() if change.get(key) is not GONE}


def offenders(name, change, **values):
    """Return the rule's offenders, having checked that its verdict agrees."""
    rule, cluster = RULES[name], merged(HARDENED, change)
    inputs = {
        each.name: {"items": [item] if (item := cluster.get(resource)) else []}
        for each in rule.inputs
        for resource in [each.kubernetes_input_spec.resource]
    }
    context = dict.fromkeys(inputs, Source()), DEFAULTS | values
    found = evaluate(Question(rule.offenders, *context, lists=True), inputs).offenders
    assert evaluate(Question(rule.expression, *context), inputs).holds == (not found)
    return list(found)


def role(group, resource, verb, **more):
    rule = {"apiGroups": [group], "resources": [resource], "verbs": [verb], **more}
    return {"clusterroles": {"rules": [rule]}}


def bound(kind, name, **more):
    return {"clusterrolebindings": {"subjects": [{"kind": kind, "name": name, **more}]}}


def in_namespace(namespace, change):
    """The same grant, from a Role and a RoleBinding."""
    cluster, place = merged(HARDENED, change), {"metadata": {"namespace": namespace}}
    return {
        "clusterroles": GONE,
        "clusterrolebindings": GONE,
        "roles": merged(cluster["clusterroles"], place),
        "rolebindings": merged(
            cluster["clusterrolebindings"], place | {"roleRef": {"kind": "Role"}}
        ),
    }


def pod(**spec):
    return {"pods": {"spec": spec}}


def container(field="containers", **change):
    return pod(**{field: [merged(CONTAINER, change)]})


def secured(**context):
    return container(securityContext=context)


def policy(**spec):
    return {"networkpolicies": {"spec": spec}}


def kubelet(**config):
    return {"nodes/proxy/configz": {"kubeletconfig": config}}


DEVS = "Group/devs, through ClusterRoleBinding/team"
POD, APP, NODE = "shop/web", "shop/web, container app", "node-1"
SECRETS = role("", "secrets", "list")
TOKEN = {"name": "t", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}
PRIVILEGED = {"securityContext": {"privileged": True}}
FAILURES = [
    ("rbac-cluster-admin", {"clusterrolebindings": {"roleRef": {"name": "cluster-admin"}}}, DEVS),
    ("rbac-secrets", SECRETS, DEVS),
    ("rbac-secrets", role("*", "*", "*"), DEVS),
    (
        "rbac-secrets",
        in_namespace("kube-system", SECRETS),
        "Group/devs, through RoleBinding/kube-system/team",
    ),
    ("rbac-wildcards", role("apps", "*", "get"), DEVS),
    ("rbac-create-pods", role("", "pods", "create"), DEVS),
    ("rbac-create-pods", role("apps", "deployments", "patch"), DEVS),
    ("rbac-exec", role("", "pods/exec", "get"), DEVS),
    (
        "rbac-default-account",
        in_namespace("shop", bound("ServiceAccount", "default")),
        "ServiceAccount/shop/default, through RoleBinding/shop/team",
    ),
    ("rbac-default-token", pod(volumes=[TOKEN]), POD),
    ("rbac-escalation", role(RBAC, "clusterroles", "escalate"), DEVS),
    ("rbac-escalation", role("", "users", "impersonate"), DEVS),
    ("rbac-persistent-volumes", role("", "persistentvolumes", "create"), DEVS),
    ("rbac-node-proxy", role("", "nodes/proxy", "get"), DEVS),
    ("rbac-certificate-approval", role("*", "certificatesigningrequests/approval", "update"), DEVS),
    ("rbac-webhooks", role("*", "validatingwebhookconfigurations", "delete"), DEVS),
    ("rbac-token-requests", role("", "serviceaccounts/token", "create"), DEVS),
    (
        "rbac-anonymous",
        bound("User", "system:anonymous"),
        "User/system:anonymous, through ClusterRoleBinding/team",
    ),
    (
        "rbac-everyone",
        bound("Group", "system:authenticated") | role("", "pods", "delete"),
        "Group/system:authenticated, through ClusterRoleBinding/team",
    ),
    ("pod-admission", {"namespaces": {"metadata": {"labels": {ENFORCE: "privileged"}}}}, "shop"),
    ("pod-admission", {"namespaces": {"metadata": {"labels": GONE}}}, "shop"),
    ("pod-privileged", container(**PRIVILEGED), APP),
    ("pod-privileged", container("initContainers", **PRIVILEGED), APP),
    ("pod-privileged", container("ephemeralContainers", **PRIVILEGED), APP),
    ("pod-host-pid", pod(hostPID=True), POD),
    ("pod-host-ipc", pod(hostIPC=True), POD),
    ("pod-host-network", pod(hostNetwork=True), POD),
    ("pod-privilege-escalation", container(securityContext=GONE), APP),
    ("pod-root", pod(securityContext=GONE), APP),
    ("pod-root", secured(runAsUser=0), APP),
    ("pod-root", secured(runAsNonRoot=False), APP),
    ("pod-net-raw", secured(capabilities=GONE), APP),
    ("pod-net-raw", secured(capabilities={"add": ["NET_RAW"]}), APP),
    ("pod-capabilities", secured(capabilities={"add": ["SYS_ADMIN"]}), APP),
    ("pod-host-process", pod(securityContext={"windowsOptions": {"hostProcess": True}}), APP),
    ("pod-host-path", pod(volumes=[{"name": "root", "hostPath": {"path": "/"}}]), POD),
    ("pod-host-port", container(ports=[{"hostPort": 80}]), APP),
    ("pod-seccomp", pod(securityContext=GONE), APP),
    ("pod-seccomp", secured(seccompProfile={"type": "Unconfined"}), APP),
    ("pod-read-only-root", secured(readOnlyRootFilesystem=GONE), APP),
    ("pod-secrets-in-environment", container(env=[{"valueFrom": {"secretKeyRef": {}}}]), APP),
    ("pod-secrets-in-environment", container(envFrom=[{"secretRef": {"name": "a"}}]), APP),
    ("pod-default-namespace", {"pods": {"metadata": {"namespace": "default"}}}, "default/web"),
    ("network-policy", {"networkpolicies": {"metadata": {"namespace": "other"}}}, "shop"),
    ("network-ingress", policy(podSelector={"matchLabels": {"app": "web"}}), "shop"),
    ("network-egress", policy(policyTypes=["Ingress"]), "shop"),
    ("network-allow-all", policy(ingress=[{}]), "shop/deny"),
    ("network-allow-all", policy(egress=[{"to": [{"ipBlock": {"cidr": "::/0"}}]}]), "shop/deny"),
    ("kubelet-anonymous", kubelet(authentication={"anonymous": {"enabled": True}}), NODE),
    ("kubelet-authorization", kubelet(authorization={"mode": "AlwaysAllow"}), NODE),
    ("kubelet-client-ca", kubelet(authentication={"x509": {"clientCAFile": GONE}}), NODE),
    ("kubelet-read-only-port", kubelet(readOnlyPort=10255), NODE),
    ("kubelet-iptables", kubelet(makeIPTablesUtilChains=False), NODE),
    (
        "kubelet-serving-certificate",
        kubelet(serverTLSBootstrap=GONE, tlsCertFile="/var/lib/kubelet/pki/kubelet.crt"),
        NODE,
    ),
    ("kubelet-certificate-rotation", kubelet(rotateCertificates=GONE), NODE),
    ("kubelet-ciphers", kubelet(tlsCipherSuites=GONE), NODE),
    ("kubelet-ciphers", kubelet(tlsCipherSuites=["TLS_RSA_WITH_AES_128_GCM_SHA256"]), NODE),
    ("kubelet-pid-limit", kubelet(podPidsLimit=-1), NODE),
    ("kubelet-seccomp-default", kubelet(seccompDefault=False), NODE),
]
HARMLESS = [
    ("rbac-secrets", in_namespace("shop", SECRETS)),
    ("rbac-secrets", role("", "secrets", "get", resourceNames=["one"])),
    ("rbac-secrets", SECRETS | bound("ServiceAccount", "a", namespace="kube-system")),
    ("rbac-secrets", SECRETS | bound("Group", "system:masters")),
    ("rbac-wildcards", {"clusterroles": {"rules": None}}),
    ("rbac-wildcards", {"clusterroles": GONE}),
    ("rbac-wildcards", {"clusterrolebindings": {"subjects": GONE}}),
    ("rbac-default-token", pod(volumes=[TOKEN], serviceAccountName="web")),
    ("pod-root", pod(securityContext={"runAsNonRoot": GONE, "runAsUser": 1000})),
    ("pod-root", pod(securityContext=GONE, hostUsers=False)),
    ("pod-seccomp", pod(securityContext=GONE, os={"name": "windows"})),
    ("network-allow-all", policy(ingress=[{"from": [{"podSelector": {}}]}])),
    ("network-allow-all", policy(egress=[{"ports": [{"port": 53}]}])),
    ("kubelet-serving-certificate", kubelet(serverTLSBootstrap=GONE, tlsCertFile="/etc/own.crt")),
    ("kubelet-ciphers", kubelet(tlsCipherSuites=GONE, tlsMinVersion="VersionTLS13")),
]


@pytest.mark.parametrize(("name", "change"), [(name, {}) for name in RULES] + HARMLESS)
def test_passes(name, change):
    assert offenders(name, change) == []


@pytest.mark.parametrize(("name", "change", "offender"), FAILURES)
def test_fails_and_names_the_offender(name, change, offender):
    assert offenders(name, change) == [offender]


def test_every_rule_is_in_the_profile_explains_itself_and_is_seen_to_fail():
    assert {name for name, _, _ in FAILURES} == set(CONTENT.profiles[0].rules) == set(RULES)
    for rule in RULES.values():
        assert rule.rationale
        assert rule.instructions
        assert rule.severity in ("low", "medium", "high")


def test_kube_system_is_exempt_until_the_variable_says_otherwise():
    change = merged(pod(hostPID=True), {"pods": {"metadata": {"namespace": "kube-system"}}})
    assert offenders("pod-host-pid", change) == []
    assert offenders("pod-host-pid", change, exempt_namespaces="") == ["kube-system/web"]


def test_our_namespaces_are_exempt_wherever_they_are_but_default_is_not():
    given = ComplianceSettings(namespace="audit", exempt_namespaces=("cni", "kube-system"))
    settings = with_own_exempt(given, ["default", "tuning"])
    exempt, trusted = exempting(built_in_content(), settings.exempt_namespaces).variables
    assert exempt.value == "kube-system, audit, tuning, cni"
    assert trusted == built_in_content().variables[1]


def test_the_manual_lists_the_rules_as_they_are():
    page = (Path(__file__).parents[3] / "docs/compliance-kubernetes.md").read_text()
    assert re.findall(
        r"^\| `((?:rbac|pod|network|kubelet)-.*)` \| (.*) \| (.*) \|(.*)\|$", page, re.MULTILINE
    ) == [
        (rule.name, rule.title, rule.severity, f" {items} " if items else " ")
        for rule in RULES.values()
        for items in [", ".join(rule.controls.get("CIS-Kubernetes-1.12", ()))]
    ]
    for default in DEFAULTS.values():
        assert f"`{default}`" in page
