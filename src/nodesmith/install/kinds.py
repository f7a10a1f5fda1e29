"""The kinds that an installation is made of."""

from nodesmith.kube import core
from nodesmith.kube.meta import Json, Resource
from nodesmith.runtime.permissions import SERVICE_ACCOUNTS

RBAC_GROUP = "rbac.authorization.k8s.io"
_RBAC = f"{RBAC_GROUP}/v1"
_ADMISSION = "admissionregistration.k8s.io/v1"
_MONITORING = "monitoring.coreos.com/v1"

NAMESPACE = core.Namespace.resource
CONFIG_MAP = core.ConfigMap.resource
SECRET = core.Secret.resource
DEPLOYMENT = core.Deployment.resource
ACCOUNT = SERVICE_ACCOUNTS
SERVICE = Resource("v1", "Service", "services", namespaced=True)
ROLE = Resource(_RBAC, "Role", "roles", namespaced=True)
ROLE_BINDING = Resource(_RBAC, "RoleBinding", "rolebindings", namespaced=True)
CLUSTER_ROLE = Resource(_RBAC, "ClusterRole", "clusterroles", namespaced=False)
CLUSTER_BINDING = Resource(_RBAC, "ClusterRoleBinding", "clusterrolebindings", namespaced=False)
POLICY = Resource(
    _ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", namespaced=False
)
POLICY_BINDING = Resource(
    _ADMISSION,
    "ValidatingAdmissionPolicyBinding",
    "validatingadmissionpolicybindings",
    namespaced=False,
)
BUDGET = Resource("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", namespaced=True)
NETWORK_POLICY = Resource(
    "networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", namespaced=True
)
VPA = Resource(
    "autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "verticalpodautoscalers", namespaced=True
)
SERVICE_MONITOR = Resource(_MONITORING, "ServiceMonitor", "servicemonitors", namespaced=True)
ALERTS = Resource(_MONITORING, "PrometheusRule", "prometheusrules", namespaced=True)
SCC = Resource(
    "security.openshift.io/v1",
    "SecurityContextConstraints",
    "securitycontextconstraints",
    namespaced=False,
)

OPTIONAL = (VPA, SERVICE_MONITOR, ALERTS)

# In the order of deletion: a policy outlasts the roles that it confines, and the settings go last
# since they tell an interrupted uninstall what is left to do.
REMOVABLE = (
    *OPTIONAL,
    BUDGET,
    DEPLOYMENT,
    core.DaemonSet.resource,
    NETWORK_POLICY,
    SERVICE,
    CLUSTER_BINDING,
    ROLE_BINDING,
    CLUSTER_ROLE,
    ROLE,
    ACCOUNT,
    POLICY_BINDING,
    POLICY,
    SECRET,
    CONFIG_MAP,
)


def manifest(resource: Resource, name: str, namespace: str = "", /, **fields: object) -> Json:
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": metadata,
        **fields,
    }
