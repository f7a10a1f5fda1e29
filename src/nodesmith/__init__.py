"""One Kubernetes operator for a node's whole life."""

__version__ = "0.2.2"
