"""Looks after the kernel's values around each load, and between loads."""

import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from nodesmith.tuning.agent import forwarding, host_sysctls, originals
from nodesmith.tuning.agent.asked import Asked, asked_by, asked_in, resolved
from nodesmith.tuning.agent.inspection import NO_FINDINGS, Baseline, inspect, take_baseline
from nodesmith.tuning.agent.kernel_files import SYSCTL_DIRECTORY, read_value
from nodesmith.tuning.agent.record import RecordFile
from nodesmith.tuning.agent.steps import Tuning
from nodesmith.tuning.agent.surveys.patrol import Patrol, surveys_of
from nodesmith.tuning.resolver.result import Resolution


class Keeper:
    """Its methods read many files, so call them off the loop, one at a time."""

    def __init__(self, root: Path, record: RecordFile, systemctl: Path | None) -> None:
        self.findings = NO_FINDINGS
        self._root = root
        self._record = record
        self._systemctl = systemctl
        self._resolution = Resolution()
        self._patrol = Patrol()
        self._asked: Asked = {}
        self._baseline: Baseline | None = None

    def note_forwarding(self) -> None:
        """Call it before anything that may roll a profile back."""
        on = {*self._record.current.forwarding, *forwarding.switches_on(self._root)}
        self._record.update(forwarding=tuple(sorted(on)))

    def restore_forwarding(self) -> None:
        """The last resort, for a value that TuneD remembers and the agent could not foresee."""
        noted = self._record.current.forwarding
        forwarding.turn_on(self._root, forwarding.not_asked_off(noted, self._asked))
        self._record.update(forwarding=())

    def must_reapply(self, tuning: Tuning) -> bool:
        """Whether to apply the host's sysctl files in TuneD's place.

        No TuneD before 2.27 can be told to skip a line that turns forwarding off. And a value that
        only TuneD can work out can be read only before the host's has replaced it.
        """
        lines = host_sysctls.read(self._root)
        # Even a line that a later one overrules counts: TuneD before 2.28 writes both.
        if any(line.turns_off_forwarding for line in lines):
            return True
        return bool(lines and self._unknown(asked_by(self._root, tuning)))

    def before_load(self, tuning: Tuning, stock: Mapping[str, str]) -> None:
        self.findings, self._baseline = NO_FINDINGS, None
        self._resolution = resolved(self._root, tuning)
        self._asked = asked_in(self._root, self._resolution)
        # TuneD then finds it on, and has no "off" to roll back to once the CNI relies on it.
        forwarding.turn_on(self._root, forwarding.asked_on(self._asked))
        self.note_forwarding()
        record = self._record.current
        is_resumed = record.in_force is not None and record.in_force.loads_like(tuning)
        self._record.update(
            originals=originals.note(self._root, tuning, stock) | record.originals,
            drift=record.drift if is_resumed else {},
        )

    def after_load(self, tuning: Tuning, *, is_applied: bool, tuned_reapplied: bool) -> None:
        # Like TuneD, which reapplies the host's files only for a profile that has sysctls.
        has_sysctls = any(path.startswith(SYSCTL_DIRECTORY) for path in self._asked)
        host_wins = is_applied and has_sysctls and tuning.settings.reapply_sysctl
        if host_wins and not tuned_reapplied:
            self._asked |= {
                path: read_value(self._root / path) for path in self._unknown(self._asked)
            }
            host_sysctls.reapply(self._root)
        self.restore_forwarding()
        changed = originals.changed(self._root, self._record.current.originals)
        in_force = tuning if is_applied else self._record.current.in_force
        self._record.update(in_force=in_force, originals=changed)
        if is_applied:
            self._baseline = take_baseline(self._root, self._asked, changed, host_wins=host_wins)
            self._repair(self._baseline)
            self._patrol = Patrol(surveys_of(self._root, self._resolution, self._systemctl))

    def verify(self) -> None:
        if self._baseline:
            self._repair(self._baseline)
            self.findings = replace(self.findings, changed=self._patrol.check())

    def _repair(self, baseline: Baseline) -> None:
        history = self._record.current.drift
        # The monotonic clock lasts as long as the record does: until the next boot.
        self.findings, history = inspect(self._root, baseline, history, time.monotonic())
        self._record.update(drift=history)

    def _unknown(self, asked: Asked) -> list[str]:
        """Return the settings of the host's files for which the profile's value is not known."""
        host = host_sysctls.final(host_sysctls.read(self._root))
        unknown = (path for path, value in asked.items() if value is None)
        return [path for path in unknown if path in host and not forwarding.is_switch(path)]
