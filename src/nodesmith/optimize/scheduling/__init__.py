"""A model of the default scheduler's filters. No I/O. Importing it loads numpy."""

from nodesmith.optimize.scheduling.questions import Need, fits, misfit, nodes_needed

__all__ = ["Need", "fits", "misfit", "nodes_needed"]
