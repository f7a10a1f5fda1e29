"""The accounts of node agents, with roles derived from what each area declares."""

from collections.abc import Sequence

from nodesmith.kube.meta import Json
from nodesmith.runtime.permissions import Permission
from nodesmith.tuning import permissions as tuning
from nodesmith.tuning.daemonset import AGENT_ACCOUNT

_RBAC = "rbac.authorization.k8s.io"


def agent_accounts(namespace: str) -> list[Json]:
    """Return tuning's namespace, and the account and roles of its agents."""
    return [
        {
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {"name": namespace, "labels": tuning.NAMESPACE_LABELS},
        },
        *_account(AGENT_ACCOUNT, namespace, "nodesmith-tuning-agent", tuning.AGENT),
    ]


def _account(name: str, namespace: str, role: str, needs: Sequence[Permission]) -> list[Json]:
    identity = {"name": name, "namespace": namespace}
    subject = {"kind": "ServiceAccount", **identity}
    wide = [need for need in needs if need.is_cluster_wide]
    local = [need for need in needs if not need.is_cluster_wide]
    return [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": identity},
        *_grant("ClusterRole", {"name": role}, wide, subject),
        *_grant("Role", {"name": role, "namespace": namespace}, local, subject),
    ]


def _grant(kind: str, metadata: Json, needs: Sequence[Permission], subject: Json) -> list[Json]:
    common = {"apiVersion": f"{_RBAC}/v1", "metadata": metadata}
    role = {"apiGroup": _RBAC, "kind": kind, "name": metadata["name"]}
    return [
        {**common, "kind": kind, "rules": [need.rule() for need in needs]},
        {**common, "kind": f"{kind}Binding", "roleRef": role, "subjects": [subject]},
    ]
