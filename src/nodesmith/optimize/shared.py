"""What all of the optimizer's controllers are given."""

from dataclasses import dataclass, field

from nodesmith.optimize.settings import OptimizeSettings
from nodesmith.optimize.usage.store import UsageStore
from nodesmith.runtime.context import Context


@dataclass(frozen=True, slots=True)
class Shared:
    context: Context
    settings: OptimizeSettings
    usage: UsageStore = field(default_factory=UsageStore)
