"""Finding a host's network functions. Nothing here writes, and all of it blocks."""

from nodesmith.devices.discovery.functions import host_use, scan

__all__ = ["host_use", "scan"]
