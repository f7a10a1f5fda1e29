"""Stand-ins for a node's programs, and the simulated host and image that they work on."""

from nodesmith.sandbox.standins.host import seed_host
from nodesmith.sandbox.standins.image import seed_image
from nodesmith.sandbox.standins.programs import install_programs

__all__ = ["install_programs", "seed_host", "seed_image"]
