"""Finds and reads what `-f` names: files, folders, patterns and standard input."""

import glob
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from nodesmith.kube.manifests.encoding import Data, looks_like_json
from nodesmith.kube.manifests.errors import ManifestError
from nodesmith.kube.manifests.limits import MIB, check_size
from nodesmith.kube.manifests.manifest import Manifest, parse_manifests

_STDIN = "-"
_STDIN_NAME = "<stdin>"
_EXTENSIONS = (".json", ".yaml", ".yml")


def read_manifests(sources: Iterable[str | Path], *, recursive: bool = False) -> list[Manifest]:
    """Return the objects in each source, in kubectl's order, or raise ManifestError."""
    names = [str(source) for source in sources]
    if names.count(_STDIN) > 1:
        raise ManifestError(_STDIN_NAME, "standard input can be named only once")
    files = [file for name in names for file in _expand(name, recursive=recursive)]
    if names and not files:
        cure = "" if recursive else " (subfolders are read only with --recursive)"
        raise ManifestError(", ".join(names), f"holds no .json, .yaml or .yml file{cure}")
    return [manifest for file in files for manifest in _read(file)]


def _expand(name: str, *, recursive: bool) -> list[Path | None]:
    """Return the files that a source stands for. None is standard input."""
    if name == _STDIN:
        return [None]
    if name.startswith(("http:/", "https:/")):
        # A URL can hold a token, so it is not repeated.
        raise ManifestError("<url>", "URLs are not fetched: pipe the content to standard input")
    if not name:
        raise ManifestError('""', "a file's name cannot be empty")
    files: list[Path | None] = []
    try:
        for path in _matches(name):
            files.extend(_walk(path, recursive=recursive) if path.is_dir() else [path])
    except OSError as error:
        raise _unreadable(error.filename or name, error) from None
    return files


def _matches(name: str) -> list[Path]:
    if os.path.lexists(name):
        return [Path(name)]
    # Path.glob takes no absolute pattern.
    return sorted(map(Path, glob.glob(name, include_hidden=True))) or [Path(name)]  # noqa: PTH207


def _walk(folder: Path, *, recursive: bool) -> Iterator[Path]:
    for path in sorted(folder.iterdir(), key=os.fsencode):
        if not path.is_dir():
            if path.name.endswith(_EXTENSIONS):
                yield path
        elif recursive and not path.is_symlink():
            yield from _walk(path, recursive=True)


def _read(file: Path | None) -> list[Manifest]:
    source = _STDIN_NAME if file is None else str(file)
    try:
        data = _read_stream(sys.stdin.buffer, source) if file is None else _read_file(file)
    except OSError as error:
        raise _unreadable(source, error) from None
    return parse_manifests(data, source)


def _read_file(file: Path) -> Data:
    with file.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        if size <= MIB:  # A pipe or a device also says so, however much it holds.
            return _read_stream(stream, str(file))
        check_size(size, str(file), is_json=looks_like_json(stream.read(MIB)))
        stream.seek(0)
        return stream.read(size)


def _read_stream(stream: BinaryIO, source: str) -> Data:
    """Read to the end, but stop as soon as it is too much."""
    data = bytearray()
    while block := stream.read(MIB):
        data += block
        check_size(len(data), source, is_json=looks_like_json(data))
        # On a terminal, another read would wait for a second end of file.
        if len(block) < MIB and stream.isatty():
            break
    return data


def _unreadable(source: str, error: OSError) -> ManifestError:
    return ManifestError(source, f"cannot be read: {(error.strerror or str(error)).lower()}")
