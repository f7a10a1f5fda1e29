"""Aggregated ClusterRoles: rights of the operator that users extend with roles of their own."""

from nodesmith.kube.meta import Json
from nodesmith.runtime.footprint import Site

_RBAC = "rbac.authorization.k8s.io"


def aggregated_roles(site: Site, purpose: str, label: str, stock: list[Json]) -> list[Json]:
    """Return the role that it starts with, the aggregated role, and its binding to the operator."""
    name = f"{site.name}-{site.namespace}-{purpose}"
    labels = {label: "true"}
    role = {"apiVersion": f"{_RBAC}/v1", "kind": "ClusterRole"}
    return [
        {**role, "metadata": {"name": f"{name}-stock", "labels": labels}, "rules": stock},
        {
            **role,
            "metadata": {"name": name},
            "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": labels}]},
        },
        {
            **role,
            "kind": "ClusterRoleBinding",
            "metadata": {"name": name},
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": name},
            "subjects": [
                {"kind": "ServiceAccount", "name": site.name, "namespace": site.namespace}
            ],
        },
    ]
