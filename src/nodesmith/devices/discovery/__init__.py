"""Finding a host's network functions. Nothing here writes, and all of it blocks."""

from nodesmith.devices.discovery.functions import scan

__all__ = ["scan"]
