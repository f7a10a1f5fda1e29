"""Brings one node to a tuning and back, by running TuneD. Knows nothing of the API.

The record is written before each change that it describes, so the agent may die at any point.
"""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

import structlog
from msgspec.structs import replace

from nodesmith.tuning.agent import originals, trial
from nodesmith.tuning.agent.daemon import Daemon
from nodesmith.tuning.agent.files import TunedFiles
from nodesmith.tuning.agent.host_service import HostService
from nodesmith.tuning.agent.inspection import Findings
from nodesmith.tuning.agent.keeper import Keeper
from nodesmith.tuning.agent.programs import Programs
from nodesmith.tuning.agent.record import RecordFile
from nodesmith.tuning.agent.steps import Situation, Step, Tuning, next_step, no_tuning
from nodesmith.tuning.agent.timing import Timing
from nodesmith.tuning.agent.tuned_log import End, Load

log = structlog.get_logger()


class Tuner:
    """Call one method at a time. They raise OSError and HostServiceError, and may be retried.

    `on_news` is called when there is reason to call `apply` again.
    """

    def __init__(
        self, root: Path, programs: Programs, timing: Timing, on_news: Callable[[], None]
    ) -> None:
        self.files = TunedFiles(root)
        self._root = root
        self._programs = programs
        self._timing = timing
        self._on_news = on_news
        self.reread()
        self._service = HostService(root, programs.systemctl)
        self._daemon: Daemon | None = None  # The latest, alive or not.
        self._given: Tuning | None = None  # None once that one is known to be gone.
        self._inherited = False
        self._reapplies = False  # That one reapplies the host's sysctl files itself.
        self._wanted: Tuning | None = None
        # The failed load of `_wanted`, once the last good tuning has taken its place.
        self.rejected: Load | None = None
        self._failures = 0
        self._silences = 0
        self._restart_at = 0.0

    @property
    def holds_node(self) -> bool:
        return self._record.exists

    @property
    def in_force(self) -> Tuning | None:
        found = self._record.current.in_force
        # An agent that died while undoing a tuning leaves this. It must not pass for a good one.
        return None if found and found == no_tuning(found.settings) else found

    @property
    def load(self) -> Load:
        return self._daemon.load if self._daemon else Load()

    @property
    def findings(self) -> Findings:
        return self._keeper.findings

    def reread(self) -> None:
        """Take in what another agent has recorded since this one was made."""
        self._record = RecordFile(self._root)
        self._keeper = Keeper(self._root, self._record, self._programs.systemctl)

    async def apply(self, wanted: Tuning, last_good: Tuning | None = None) -> float | None:
        """Tune the node. If TuneD is down, return the seconds until it may start again.

        A load that fails has already undone the old tuning, so `last_good` is then loaded again.
        So it is after several that never ended.
        """
        self._notice_death()
        if wanted != self._wanted:
            self._wanted, self._failures, self._silences, self._restart_at = wanted, 0, 0, 0.0
            self.rejected = None
        if time.monotonic() >= self._restart_at:
            await self._converge_or_fall_back(wanted, last_good)
            self._notice_death()
        return None if self._given else max(self._restart_at - time.monotonic(), 0.0)

    async def verify(self) -> None:
        """Repair the values that have drifted since the load, without TuneD."""
        await asyncio.to_thread(self._keeper.verify)

    async def release(self) -> None:
        """Leave the node as it was found."""
        self._notice_death()
        self._wanted = self.rejected = None
        await self._undo()
        await self.stop()
        self._daemon = None
        self.files.remove()
        if self._record.current.stopped_service:
            await self._service.start()
        self._record.remove()
        log.info("node released")

    async def stop(self) -> None:
        """Stop TuneD. The tuning stays, except with TuneD 2.20."""
        self._given = None
        if self._daemon:
            await self._daemon.stop(self._timing.stop)

    async def _converge_or_fall_back(self, wanted: Tuning, last_good: Tuning | None) -> None:
        if last_good is None or last_good.loads_like(wanted):
            await self._converge(wanted)
            return
        if not (self.rejected or trial.rejection(self._record.current.trial, wanted)):
            await self._converge(wanted)
        tried = self._record.current.trial
        if rejection := trial.rejection(tried, wanted):
            log.warning("going back to the last good tuning", profile=last_good.recommended)
            self.rejected = rejection
        if self.rejected:
            await self._converge(replace(last_good, settings=wanted.settings))
            self._record.update(trial=None)
            if tried and not tried.refused and self.load.end is not End.APPLIED:
                self.rejected = None  # TuneD loads nothing at all, so the profile is not to blame.

    async def _converge(self, wanted: Tuning) -> None:
        may_load = wanted != self._given or self.load.superseded
        is_unsafe = self._reapplies and may_load and await self._must_reapply(wanted)
        now = Situation(
            self.in_force, self._given, self._inherited, self.load.superseded, is_unsafe
        )
        step = next_step(now, wanted)
        if step is not Step.NOTHING:
            log.info("changing the tuning", step=step.name.lower(), profile=wanted.recommended)
        match step:
            case Step.UNDO:
                await self._undo()
                await self._converge(wanted)
            case Step.START:
                await self._start(wanted)
            case Step.RELOAD:
                await self._reload(wanted)
            case Step.WRITE:
                self.files.write_profiles(wanted.profiles)
                self._given = wanted

    async def _undo(self) -> None:
        # Only a TuneD that has loaded a profile can remove what that left in the host's files.
        if self.in_force and not self._given:
            await self._start(self.in_force)
        noted = self._record.current.originals
        rolled_back = False
        if self._given:
            await self._reload(no_tuning(self._given.settings))
            rolled_back = self.load.end is End.APPLIED and not self._inherited
        self._record.update(in_force=None)
        await self._restore({} if rolled_back else noted)

    async def _restore(self, values: originals.Originals) -> None:
        await asyncio.to_thread(originals.restore, self._root, values)
        self._record.update(originals={})
        self._inherited = False

    async def _start(self, tuning: Tuning) -> None:
        await self.stop()
        await asyncio.to_thread(self._keeper.note_forwarding)
        await self._claim()
        if self.in_force is None:  # Anything noted is left from a change that was cut short.
            await self._restore(self._record.current.originals)
        self._inherited = self.in_force is not None
        self._reapplies = tuning.settings.reapply_sysctl and not await self._must_reapply(tuning)
        self.files.write_settings(replace(tuning.settings, reapply_sysctl=self._reapplies))
        tried = self._record.current.trial
        await self._prepare(tuning)
        try:
            self._daemon = await Daemon.start(
                self._programs.tuned, self._root, debug=tuning.settings.debug, on_news=self._on_news
            )
        except OSError:
            self._record.update(trial=tried)  # No load began, so none counts against the profile.
            raise
        await self._finish(self._daemon, tuning)

    async def _reload(self, tuning: Tuning) -> None:
        assert self._daemon is not None
        # If the files cannot be written, what they hold is unknown, and it takes a fresh start.
        self._given = None
        await self._prepare(tuning)
        self._record.update(in_force=None)
        await self._daemon.reload(self._timing.settle)
        await self._finish(self._daemon, tuning)

    async def _must_reapply(self, tuning: Tuning) -> bool:
        return await asyncio.to_thread(self._keeper.must_reapply, tuning)

    async def _claim(self) -> None:
        if await self._service.is_running():
            log.info("stopping the host's tuned service")
            self._record.update(stopped_service=True)
            await self._service.stop()
        self.files.link_host()

    async def _prepare(self, tuning: Tuning) -> None:
        stock = self.files.stock_profiles()
        await asyncio.to_thread(self._keeper.before_load, tuning, stock)
        self.files.prepare_load(tuning)
        if tuning == self._wanted:
            self._record.update(trial=trial.begun(self._record.current.trial, tuning))

    async def _finish(self, daemon: Daemon, tuning: Tuning) -> None:
        self._given = tuning
        load = await daemon.load_ended(self._timing.silence.delay(self._silences + 1))
        if tuning == self._wanted:
            self._record.update(trial=trial.ended(self._record.current.trial, load))
        if load.end in (End.SILENT, End.EXITED):
            self._silences += load.end is End.SILENT
            await self.stop()
            self._back_off()
            await asyncio.to_thread(self._keeper.restore_forwarding)
            return
        await asyncio.to_thread(
            self._keeper.after_load,
            tuning,
            is_applied=load.end is End.APPLIED,
            tuned_reapplied=self._reapplies,
        )

    def _notice_death(self) -> None:
        if self._given and self._daemon and not self._daemon.is_alive:
            self._given = None
            if self._daemon.lifetime > self._timing.stable:
                self._failures = 0
            self._back_off()

    def _back_off(self) -> None:
        self._failures += 1
        self._restart_at = time.monotonic() + self._timing.restart.delay(self._failures)
