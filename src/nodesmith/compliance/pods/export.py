"""The pod through which a command reads a scan's volume."""

from typing import ClassVar

from nodesmith.compliance import names
from nodesmith.compliance.api.scan import ComplianceScan
from nodesmith.compliance.pods.parts import container, listening
from nodesmith.compliance.results.protocol import PORT
from nodesmith.kube.core import Deployment
from nodesmith.kube.meta import Json, Model, Object, controller_reference, to_json

WORKLOAD = "export"
DEADLINE_SECONDS = 3600

_COPIED = (
    "affinity",
    "imagePullSecrets",
    "nodeSelector",
    "priorityClassName",
    "securityContext",
    "serviceAccountName",
    "tolerations",
)
_RESOURCES = {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": "256Mi"}}


class _Template(Model):
    spec: Json


class _ServerSpec(Model):
    template: _Template


class ResultServer(Object):
    resource: ClassVar = Deployment.resource
    spec: _ServerSpec


def export_pod(scan: ComplianceScan, server: ResultServer, token_hash: str, node: str = "") -> Json:
    """Return a pod that goes where the server would, or to the `node` that has the volume.

    It lacks the scan's label, so that the end of a run does not sweep it away.
    """
    model = server.spec.template.spec
    owner = to_json(controller_reference(scan, blocking=False))
    claim = {"claimName": scan.name, "readOnly": True}
    return {
        "metadata": {
            "name": names.fitted(f"export-{scan.name}-{token_hash[:8]}", names.MAX_LABEL),
            "namespace": scan.metadata.namespace,
            "labels": {"workload": WORKLOAD},
            "ownerReferences": [owner],
        },
        "spec": {
            **{field: model[field] for field in _COPIED if field in model},
            "nodeName": node,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": DEADLINE_SECONDS,
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "containers": [_server(model["containers"][0]["image"], token_hash)],
            "volumes": [
                {"name": "reports", "persistentVolumeClaim": claim},
                {"name": "scratch", "emptyDir": {"medium": "Memory"}},
            ],
        },
    }


def _server(image: str, token_hash: str) -> Json:
    flags = ("--volume=/reports", "--scratch=/scratch", f"--token-hash={token_hash}")
    return listening(container("export", image, "export-server", *flags), PORT) | {
        "resources": _RESOURCES,
        "volumeMounts": [
            {"name": "reports", "mountPath": "/reports", "readOnly": True},
            {"name": "scratch", "mountPath": "/scratch"},
        ],
    }
