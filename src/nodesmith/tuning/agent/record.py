"""What an agent leaves on the host for the next one.

It describes the running kernel, so it lives in /run: it outlasts the pod and ends with the boot.
"""

from pathlib import Path
from typing import Any

import msgspec
import structlog

from nodesmith.kube.json_text import decode_json
from nodesmith.kube.meta import Model
from nodesmith.runtime.disk import write_whole
from nodesmith.tuning.agent.drift import Drift
from nodesmith.tuning.agent.kernel_files import boot_id
from nodesmith.tuning.agent.originals import Originals
from nodesmith.tuning.agent.steps import Tuning
from nodesmith.tuning.agent.trial import Trial

log = structlog.get_logger()

RECORD_FILE = "run/nodesmith/tuning.json"


class Record(Model, omit_defaults=False):
    version: int = 1
    boot_id: str = ""
    stopped_service: bool = False
    # None during a change, so that an interrupted one is undone rather than resumed.
    in_force: Tuning | None = None
    originals: Originals = {}
    # The switches that were on when the change under way began.
    forwarding: tuple[str, ...] = ()
    drift: dict[str, Drift] = {}
    # Until its tuning is applied, or the last good one has taken its place.
    trial: Trial | None = None


class RecordFile:
    """The file exists from just before the node is first touched until it is released."""

    def __init__(self, root: Path) -> None:
        self._path = root / RECORD_FILE
        self._boot_id = boot_id(root)
        self.exists = self._path.exists()
        self.current = self._read() if self.exists else Record()

    def update(self, **fields: Any) -> None:
        record = msgspec.structs.replace(self.current, boot_id=self._boot_id, **fields)
        if record != self.current or not self.exists:
            write_whole(self._path, [msgspec.json.encode(record)], mode=0o644, durable=False)
            self.current, self.exists = record, True

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
        self.current, self.exists = Record(), False

    def _read(self) -> Record:
        try:
            record = decode_json(self._path.read_bytes(), Record)
        except msgspec.DecodeError as error:
            log.warning("ignoring a damaged record", path=str(self._path), error=str(error))
            return Record()
        # Where /run is on a disk, the file outlives the kernel that it describes.
        return record if record.boot_id in ("", self._boot_id) else Record()
