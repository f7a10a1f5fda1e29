"""The pod that turns a run's results into checks and remediations."""

from nodesmith.compliance import names
from nodesmith.compliance.api.content import ProfileBundle, Rule
from nodesmith.compliance.api.results import ComplianceCheckResult, ComplianceRemediation
from nodesmith.compliance.api.scan import ComplianceScan
from nodesmith.compliance.pods.parts import Content, Run, container, roaming_tolerations
from nodesmith.compliance.results import recorder
from nodesmith.compliance.results.cluster_versions import OPENSHIFT_PERMISSION
from nodesmith.kube.core import OS_LABEL, ConfigMap, Event
from nodesmith.kube.meta import Json
from nodesmith.runtime.footprint import Agent
from nodesmith.runtime.permissions import Permission

ACCOUNT = Agent(
    "remediation-aggregator",
    (
        *recorder.PERMISSIONS,
        OPENSHIFT_PERMISSION,
        Permission(ComplianceScan.resource, ("get",)),
        Permission(ConfigMap.resource, ("list",)),
        Permission(ProfileBundle.resource, ("list",)),
        Permission(Rule.resource, ("list",)),
        # Some clusters ask for `delete` and for the owner's finalizers before an owner may be set.
        Permission(ComplianceRemediation.resource, ("get", "list", "create", "patch", "delete")),
        Permission(ComplianceCheckResult.resource, ("update",), "finalizers"),
        Permission(Event.resource, ("create", "patch")),
    ),
    confinement="none",
)

_RESOURCES = {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "1Gi"}}


def aggregator_pod(run: Run) -> Json:
    scan = run.scan
    content = Content(run.content_image, [scan.spec.content])
    aggregator = container(
        "aggregator",
        run.image,
        "aggregate",
        f"--namespace={scan.metadata.namespace}",
        f"--scan={scan.name}",
        f"--run-id={run.id}",
        f"--content={content.path(scan.spec.content)}",
    )
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": run.metadata(names.aggregator_pod(scan.name), {"workload": "aggregator"}),
        "spec": {
            "serviceAccountName": ACCOUNT.account,
            "restartPolicy": "Never",
            "priorityClassName": run.priority_class,
            "nodeSelector": {OS_LABEL: "linux"},
            "tolerations": roaming_tolerations(scan),
            "initContainers": content.init_containers,
            "containers": [aggregator | {"resources": _RESOURCES, "volumeMounts": content.mounts}],
            "volumes": content.volumes,
        },
    }
