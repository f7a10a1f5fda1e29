"""What tuning's node agents may do in the API."""

from nodesmith.kube.core import Node
from nodesmith.runtime.permissions import READ, Permission
from nodesmith.tuning.api import Profile

AGENT = (
    Permission(Profile.resource, READ),
    Permission(Profile.resource, ("patch",), subresource="status"),
    Permission(Node.resource, (*READ, "patch")),
)

# The agents' pods are privileged, so their namespace must admit that.
NAMESPACE_LABELS = {
    f"pod-security.kubernetes.io/{mode}": "privileged" for mode in ("enforce", "audit", "warn")
}
