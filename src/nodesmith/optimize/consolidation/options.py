"""What a caller can ask of a plan."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from nodesmith.optimize.settings import OptimizeSettings


@dataclass(frozen=True, slots=True)
class PoolLimit:
    """No node is in two pools."""

    name: str
    nodes: Collection[str]
    # How many it can lose, besides those that are `leaving`.
    spare: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    settings: OptimizeSettings = field(default_factory=OptimizeSettings)
    # Nodes that must not be freed, each with the end of a sentence: "has no Machine".
    kept: Mapping[str, str] = field(default_factory=dict)
    pools: Sequence[PoolLimit] = ()
    # Nodes that are being freed already. They take no pod, and theirs are placed first, in spite
    # of a cordon or a budget that is used up. One whose pods all have a place is among the freed.
    leaving: Collection[str] = ()
    # Whether pods may also move between nodes that stay, or to empty ones, to free more nodes.
    # If not, each freed node's moves are independent of the others' in all but their order.
    rearrange: bool = True
    # Nothing will be done about the plan, so it may free Karpenter's nodes too.
    is_advice: bool = False
