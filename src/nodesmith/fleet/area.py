"""The controllers that read several areas' objects. They run as one more area."""

from nodesmith.disruption import api as disruption
from nodesmith.disruption.policy.api import NodePolicy
from nodesmith.fleet import metrics
from nodesmith.fleet.conflicts import wiring as conflicts
from nodesmith.fleet.gate import wiring as gate
from nodesmith.fleet.policies import wiring as policies
from nodesmith.fleet.settings import Settings
from nodesmith.kube.meta import Key
from nodesmith.kube.tasks import race
from nodesmith.runtime.manager import Area

LEASE_NAME = "nodesmith-fleet"

# Each has `run`, `permissions` and `DEFINITIONS`.
PARTS = (policies, gate, conflicts)

DEFINITIONS = (*disruption.DEFINITIONS, *(each for part in PARTS for each in part.DEFINITIONS))


def fleet_area(settings: Settings, home: str) -> Area:
    return Area(
        name="fleet",
        lease=Key(LEASE_NAME, home),
        run=lambda context: race(
            metrics.run(context), *(part.run(context, settings) for part in PARTS)
        ),
        requires=(NodePolicy,),
    )
