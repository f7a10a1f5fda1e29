"""How the sandbox fails."""

from nodesmith.errors import NodesmithError


class SandboxError(NodesmithError):
    """A part of the sandbox could not be fetched, started or used."""


class ContainerError(SandboxError):
    """A container cannot, or must not, be started on a simulated node."""


class ImageError(ContainerError):
    """A container's image is not in the sandbox."""
