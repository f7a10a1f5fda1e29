"""A report, as plain values. Its JSON form is a stable interface: keys are added, never changed."""

from datetime import datetime
from typing import Literal

import msgspec

VERSION = 1

ChangeKind = Literal["regressed", "fixed", "changed", "added", "removed"]


class _Part(msgspec.Struct, frozen=True, rename="camel"):
    """Unlike in an API object, every key is always written."""


class NodeGroup(_Part, frozen=True):
    status: str
    count: int
    # Up to 100, and none where the check passes or does not apply.
    names: tuple[str, ...]


class Remediation(_Part, frozen=True):
    name: str
    state: str


class CheckReport(_Part, frozen=True):
    # That of its ComplianceCheckResult.
    name: str
    id: str
    rule: str
    title: str
    status: str
    severity: str
    # Whether it failed or could not be evaluated, on any node.
    failing: bool
    nodes: tuple[NodeGroup, ...]
    warnings: tuple[str, ...]
    description: str
    rationale: str
    instructions: str
    controls: dict[str, tuple[str, ...]]
    remediations: tuple[Remediation, ...]
    # Whether it is left from another run than the scan's latest.
    stale: bool


class Change(_Part, frozen=True):
    kind: ChangeKind
    id: str
    rule: str
    severity: str
    before: str | None
    after: str | None
    # Those that fail now and did not, and the reverse. Only where both runs name all that fail.
    newly_failing: tuple[str, ...]
    no_longer_failing: tuple[str, ...]


class Coverage(_Part, frozen=True):
    scanned: int
    skipped: int
    skipped_names: tuple[str, ...]


class ScanReport(_Part, frozen=True):
    name: str
    type: str
    profile: str
    phase: str
    finished: bool
    result: str
    error: str
    warnings: tuple[str, ...]
    run: int
    started_at: datetime | None
    ended_at: datetime | None
    # The last run that gave results, and the one with which it is compared.
    results_run: int | None
    previous_run: int | None
    coverage: Coverage | None
    # The number of checks with each status.
    summary: dict[str, int]
    changes: tuple[Change, ...]
    # The most urgent first.
    checks: tuple[CheckReport, ...]


class Report(_Part, frozen=True):
    version: int
    kind: str
    name: str
    namespace: str
    generated_at: datetime
    result: str
    error: str
    scans: tuple[ScanReport, ...]
