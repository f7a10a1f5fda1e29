"""The pod that scans the cluster's API objects with OpenSCAP."""

from nodesmith.compliance import names
from nodesmith.compliance.pods.parts import Run
from nodesmith.compliance.pods.scanner import scanner_pod
from nodesmith.kube.core import ConfigMap, Secret
from nodesmith.kube.meta import Json, Resource
from nodesmith.runtime.footprint import Agent
from nodesmith.runtime.permissions import Permission

# What the SCAP Security Guide's platform rules read, by API group. An API that the cluster lacks
# needs its entry too, or the server answers 403 where the rules expect 404.
_READABLE = {
    "": "configmaps limitranges namespaces nodes pods resourcequotas serviceaccounts services",
    "apps": "daemonsets deployments statefulsets",
    "compliance.openshift.io": "scansettingbindings scansettings",
    "config.openshift.io": (
        "apiservers authentications clusteroperators clusterversions consoles featuregates images "
        "infrastructures ingresses networks oauths operatorhubs projects proxies schedulers"
    ),
    "console.openshift.io": "consolenotifications",
    "fileintegrity.openshift.io": "fileintegrities",
    "flowcontrol.apiserver.k8s.io": "flowschemas",
    "hypershift.openshift.io": "hostedclusters",
    "image.openshift.io": "imagestreams",
    "imageregistry.operator.openshift.io": "imagepruners",
    "logging.openshift.io": "clusterlogforwarders clusterloggings",
    "machine.openshift.io": "machinesets",
    "machineconfiguration.openshift.io": "kubeletconfigs machineconfigpools machineconfigs",
    "monitoring.coreos.com": "prometheusrules",
    "networking.k8s.io": "ingresses networkpolicies",
    "oauth.openshift.io": "oauthclients",
    "observability.openshift.io": "clusterlogforwarders",
    "operator.openshift.io": (
        "ingresscontrollers kubeapiservers kubedeschedulers networks openshiftapiservers"
    ),
    "operators.coreos.com": "clusterserviceversions subscriptions",
    "pipelines.openshift.io": "gitopsservices",
    "quota.openshift.io": "clusterresourcequotas",
    "rbac.authorization.k8s.io": "clusterrolebindings clusterroles rolebindings roles",
    "route.openshift.io": "routes",
    "security.openshift.io": "securitycontextconstraints",
    "storage.k8s.io": "storageclasses",
    "template.openshift.io": "templates",
}


def _reading(group: str, plural: str) -> Permission:
    resource = Resource(f"{group}/v1".lstrip("/"), "", plural, namespaced=True)
    return Permission(resource, ("get", "list"), everywhere=True)


ACCOUNT = Agent(
    "api-resource-collector",
    (
        Permission(ConfigMap.resource, ("create",)),
        *(_reading(group, plural) for group, text in _READABLE.items() for plural in text.split()),
        # A rule checks that OpenShift's first administrator has been removed.
        Permission(Secret.resource, ("get",), namespace="kube-system", names=("kubeadmin",)),
    ),
    scc="nonroot-v2",
    # The CEL scanner, which shares it, writes check results.
    confinement="none",
)


def platform_scanner_pod(run: Run) -> Json:
    return scanner_pod(run, names.PLATFORM_TARGET, account=ACCOUNT.account)
