"""What kubeturbo leaves behind when it is stopped in the middle of a move. No I/O."""

from datetime import datetime, timedelta

from nodesmith.kube.meta import Json, Object
from nodesmith.kube.view import Index
from nodesmith.optimize.kinds import (
    Controller,
    Deployment,
    DeploymentConfig,
    Pod,
    ReplicaSet,
    ReplicationController,
)
from nodesmith.optimize.kinds.pod import DEFAULT_SCHEDULER

_LABEL, _SCHEDULER = "kubeturbo.io", "turbo-scheduler"
_AGE = timedelta(minutes=30)

KINDS = (ReplicaSet, ReplicationController, Deployment, DeploymentConfig)


def _is_marked(subject: Object) -> bool:
    return subject.metadata.labels.get(_LABEL) == "gc"


STRAYS = Index(
    Pod, lambda pod: ("yes",) if _is_marked(pod) or pod.spec.scheduler_name == _SCHEDULER else ()
)


def is_abandoned(stray: Pod, now: datetime) -> bool:
    return now - (stray.metadata.creation_timestamp or now) > _AGE


def repair_patch(controller: Controller) -> Json:
    """A scheduler that somebody has set since then stays."""
    if not _is_marked(controller):
        return {}
    patch: Json = {"metadata": {"labels": {_LABEL: None}}}
    if isinstance(controller, Deployment | DeploymentConfig):
        patch["spec"] = {"paused": False}
    elif controller.template.spec.scheduler_name == _SCHEDULER:
        patch["spec"] = {"template": {"spec": {"schedulerName": DEFAULT_SCHEDULER}}}
    return patch
