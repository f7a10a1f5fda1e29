"""Which nodes the pods can do without. No I/O. Importing it loads numpy."""

from nodesmith.optimize.consolidation.options import Options, PoolLimit
from nodesmith.optimize.consolidation.planning import Plan, PodMove, plan
from nodesmith.optimize.scheduling import Need, fits, misfit, nodes_needed

__all__ = [
    "Need",
    "Options",
    "Plan",
    "PodMove",
    "PoolLimit",
    "fits",
    "misfit",
    "nodes_needed",
    "plan",
]
