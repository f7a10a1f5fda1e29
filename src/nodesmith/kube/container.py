"""Pieces of a container's manifest. No I/O."""

from nodesmith.kube.meta import Json


def from_field(name: str, path: str) -> Json:
    """Return a variable that holds a field of the pod."""
    return {"name": name, "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": path}}}


def literal(text: str) -> str:
    """Return a user's text as an argument or variable in which the kubelet expands nothing."""
    return text.replace("$", "$$")
