"""The tuning that this boot runs with, and the one staged for the next.

The file is on the host's disk, apart from all that TuneD reads. The boot ID in it is how an agent
tells a reboot from its own restart.
"""

from datetime import timedelta
from pathlib import Path

import msgspec
import structlog
from msgspec.structs import replace

from nodesmith.kube.json_text import decode_json
from nodesmith.kube.meta import Model
from nodesmith.runtime.disk import write_whole
from nodesmith.tuning.agent.deferral import Hold, hold
from nodesmith.tuning.agent.kernel_files import boot_id, read_value
from nodesmith.tuning.agent.steps import Tuning

log = structlog.get_logger()

STAGE_FILE = "var/lib/nodesmith/tuning-stage.json"


class Staging(Model, omit_defaults=False):
    version: int = 1
    boot_id: str = ""
    # Let through during that boot, whether or not TuneD could load it.
    admitted: Tuning | None = None
    staged: Tuning | None = None
    # The latest that TuneD could load, in any boot.
    loaded: Tuning | None = None


class Stage:
    """Making one writes nothing."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._path = (root / "host" if (root / "host/etc").is_dir() else root) / STAGE_FILE
        self._boot_id = boot_id(root)
        self._saved = self._read()

    @property
    def exists(self) -> bool:
        return self._saved is not None

    @property
    def loaded(self) -> Tuning | None:
        return self._saved.loaded if self._saved else None

    def note_loaded(self, in_force: Tuning | None) -> None:
        if self._saved and in_force:
            self._save(replace(self._saved, loaded=in_force))

    def uptime(self) -> timedelta | None:
        seconds = (read_value(self._root / "proc/uptime") or "").partition(".")[0]
        return timedelta(seconds=int(seconds)) if seconds.isdecimal() else None

    def admit(self, mode: str | None, wanted: Tuning, in_force: Tuning | None) -> Hold | None:
        """Let `wanted` through or stage it, and record which before anything is done about it."""
        saved = self._saved
        if saved and saved.boot_id != self._boot_id and in_force is None:
            held = None  # The reboot that any change so far was waiting for.
        elif saved and saved.admitted == wanted:
            held = None
        else:
            held = hold(mode, self.last_good(in_force), wanted)
        admitted, staged = (held.keep, wanted) if held else (wanted, None)
        loaded = in_force or self.loaded
        self._save(Staging(boot_id=self._boot_id, admitted=admitted, staged=staged, loaded=loaded))
        return held

    def last_good(self, in_force: Tuning | None) -> Tuning | None:
        """Return what the node is to have if its Profile is of no use."""
        if in_force or self._saved is None:
            return in_force
        has_rebooted = self._saved.boot_id != self._boot_id
        return (self._saved.staged if has_rebooted else None) or self._saved.admitted

    def remove(self) -> None:
        if self._path.exists():
            self._path.unlink()
        self._saved = None

    def _save(self, staging: Staging) -> None:
        if staging != self._saved:
            write_whole(self._path, [msgspec.json.encode(staging)], mode=0o644, durable=True)
            self._saved = staging

    def _read(self) -> Staging | None:
        try:
            return decode_json(self._path.read_bytes(), Staging)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, msgspec.DecodeError) as error:
            log.warning("ignoring a damaged record", path=str(self._path), error=str(error))
            return None
