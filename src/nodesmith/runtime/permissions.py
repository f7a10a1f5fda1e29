"""How an area says, next to its code, what its processes may do in the API."""

from dataclasses import dataclass

from nodesmith.kube.meta import Json, Resource

READ = ("get", "list", "watch")
SERVICE_ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts", namespaced=True)


@dataclass(frozen=True, slots=True)
class Permission:
    """Verbs on a resource. Unless it says otherwise, that is in the area's own namespace."""

    resource: Resource
    verbs: tuple[str, ...]
    subresource: str = ""
    everywhere: bool = False
    namespace: str = ""
    # These objects alone. RBAC cannot restrict `create` by name.
    names: tuple[str, ...] = ()

    @property
    def is_cluster_wide(self) -> bool:
        return self.everywhere or not self.resource.namespaced

    def rule(self) -> Json:
        """Return the RBAC rule."""
        plural = self.resource.plural
        return {
            "apiGroups": [self.resource.group],
            "resources": [f"{plural}/{self.subresource}" if self.subresource else plural],
            "verbs": list(self.verbs),
            **({"resourceNames": list(self.names)} if self.names else {}),
        }
