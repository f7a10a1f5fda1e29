"""How the sandbox fails."""

from nodesmith.errors import NodesmithError


class SandboxError(NodesmithError):
    """A part of the sandbox could not be fetched, started or used."""
