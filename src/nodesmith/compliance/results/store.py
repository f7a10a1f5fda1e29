"""The volume of raw reports: `RUN/NAME.xml`, or `RUN/NAME.xml.bzip2` for a large one.

The layout is the Compliance Operator's. A run's folder is named by its index.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from nodesmith.errors import InputError

PLAIN = ".xml"
COMPRESSED = ".xml.bzip2"
# Reports above this size are compressed.
MAX_PLAIN = 1_048_570
# As it is sent and stored.
MAX_REPORT = 128 * 1024 * 1024

# With the longer suffix, a name fits the 255 bytes that file systems allow.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,239}")
_RUN = re.compile(r"0|[1-9][0-9]{0,18}")
_PARTIAL = ".partial-"


def runs(volume: Path) -> list[int]:
    """Return the indexes of the runs on a volume, in rising order."""
    folders = (entry for entry in volume.iterdir() if entry.is_dir() and not entry.is_symlink())
    return sorted(int(folder.name) for folder in folders if _RUN.fullmatch(folder.name))


def reports(volume: Path, run: int) -> list[Path]:
    """Return a run's complete reports, by name."""
    return sorted(
        file
        for file in (volume / str(run)).glob("*.xml*")
        if file.name.endswith((PLAIN, COMPRESSED)) and file.is_file() and not file.is_symlink()
    )


def begin_run(volume: Path, run: int, keep: int) -> None:
    """Make a run's folder, and leave the newest `keep` runs, this one included. 0 leaves all."""

    def worth(index: int) -> tuple[bool, bool, int]:
        # Runs that fail must not push out the last reports. An index above ours is from before
        # the count started again, and so is older.
        return bool(reports(volume, index)), index < run, index

    earlier = sorted(set(runs(volume)) - {run}, key=worth, reverse=True)
    # First, since a full volume has no room even for a folder.
    for index in earlier[keep - 1 :] if keep > 0 else ():
        shutil.rmtree(volume / str(index))
    for index in runs(volume):
        for partial in (volume / str(index)).glob(f"{_PARTIAL}*"):
            partial.unlink()
    (volume / str(run)).mkdir(exist_ok=True)


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            "a report's name has up to 240 letters, digits, dots, dashes and underscores, "
            "and starts with a letter or digit"
        )


def is_report(file: str) -> bool:
    """Whether that is a name under which a report could be stored."""
    suffix = COMPRESSED if file.endswith(COMPRESSED) else PLAIN
    return file.endswith(suffix) and bool(_NAME.fullmatch(file.removesuffix(suffix)))


@contextmanager
def new_report(volume: Path, run: int, name: str, *, is_compressed: bool) -> Iterator[IO[bytes]]:
    """Yield a file that becomes the report only if the block completes."""
    check_name(name)
    folder = volume / str(run)
    suffix, other = (COMPRESSED, PLAIN) if is_compressed else (PLAIN, COMPRESSED)
    folder.mkdir(exist_ok=True)
    descriptor, path = tempfile.mkstemp(prefix=_PARTIAL, dir=folder)
    partial = Path(path)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            # Whoever mounts the volume to read it may be another user.
            os.fchmod(descriptor, 0o644)
            os.fsync(descriptor)
        partial.replace(folder / f"{name}{suffix}")
        (folder / f"{name}{other}").unlink(missing_ok=True)
    finally:
        partial.unlink(missing_ok=True)
