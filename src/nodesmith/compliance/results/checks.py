"""A rule's result over a whole scan, whichever scanner found it. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from nodesmith.compliance.api.results import CheckStatus
from nodesmith.kube.meta import Labels


@dataclass(frozen=True, slots=True)
class Check:
    id: str
    # Its object is named after the scan and this.
    short: str
    status: CheckStatus
    severity: str = "unknown"
    title: str = ""
    description: str = ""
    rationale: str = ""
    instructions: str = ""
    warnings: tuple[str, ...] = ()
    values_used: tuple[str, ...] = ()
    # The nodes that found each status. Empty for a platform scan.
    nodes: Mapping[CheckStatus, tuple[str, ...]] = field(default_factory=dict)
    # Those of its Rule or CustomRule, of which the unreserved ones are passed on.
    labels: Labels = field(default_factory=dict)
    annotations: Labels = field(default_factory=dict)
    # Whether the content has a fix that suits what the nodes found.
    has_fix: bool = False
    # Why the nodes' results could not be combined.
    error: str = ""
