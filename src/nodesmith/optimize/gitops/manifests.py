"""Which files of a folder Argo CD reads, and which of them holds a workload. No I/O."""

import codecs
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from nodesmith.errors import InputError
from nodesmith.optimize.api.action import Target
from nodesmith.optimize.changes import Change
from nodesmith.optimize.gitops.applications import GitRoute
from nodesmith.optimize.gitops.editing import documents_for, with_change
from nodesmith.optimize.gitops.repository import File

MAX_FILE_BYTES = 4 << 20
MAX_FOLDER_BYTES = 64 << 20

_TOOLS = {
    "Chart.yaml": "Helm",
    **dict.fromkeys(("kustomization.yaml", "kustomization.yml", "Kustomization"), "Kustomize"),
}
_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    b"": "utf-8",
}


def manifest_files(files: Sequence[File], route: GitRoute) -> list[File]:
    directory, chosen = route.directory, []
    for file in files:
        name = file.path.removeprefix(route.folder).lstrip("/")
        if name in _TOOLS:
            raise InputError(
                f"{file.path} makes it a {_TOOLS[name]} source, which cannot be edited"
            )
        if (
            name.endswith((".yaml", ".yml", ".json"))
            and (directory.recurse or "/" not in name)
            and _matches(name, directory.include or "*")
            and not _matches(name, directory.exclude)
        ):
            chosen.append(file)
    if sum(file.size for file in chosen) > MAX_FOLDER_BYTES:
        raise InputError(f"its manifests are over {MAX_FOLDER_BYTES >> 20} MiB")
    return chosen


def edit_manifest(
    contents: Mapping[File, bytes], route: GitRoute, target: Target, changes: Sequence[Change]
) -> tuple[File, bytes]:
    """Return the one file that holds the target, and its new content."""
    holders: list[File] = []
    doubts = []
    for file, content in contents.items():
        try:
            holders += [file] * _count(content, route, target)
        except InputError as error:
            doubts.append(f"; {file.path}: {error}")
    if not holders:
        raise InputError(f"no manifest in /{route.folder} is {target}{''.join(doubts[:3])}")
    file = holders[0]
    if len(holders) > 1:
        raise InputError(f"{target} is in {file.path}, and again in {holders[1].path}")
    mark, text = _decode(contents[file])
    try:
        for change in changes:
            if change.is_needed:
                text = with_change(text, target, route.default_namespace, change)
    except InputError as error:
        raise InputError(f"{file.path}: {error}") from None
    return file, mark + text.encode(_ENCODINGS[mark])


def _count(content: bytes, route: GitRoute, target: Target) -> int:
    _, text = _decode(content)
    if target.name not in text or target.kind not in text or "+argocd:skip-file-rendering" in text:
        return 0
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"over {MAX_FILE_BYTES >> 20} MiB")
    return len(documents_for(text, target, route.default_namespace))


def _decode(content: bytes) -> tuple[bytes, str]:
    mark = next(each for each in _ENCODINGS if content.startswith(each))
    try:
        return mark, content[len(mark) :].decode(_ENCODINGS[mark])
    except UnicodeDecodeError:
        raise InputError("neither UTF-8 nor UTF-16") from None


def _matches(name: str, glob: str) -> bool:
    """With one group of alternatives, as in `{*.yaml,*.yml}`."""
    group = re.fullmatch(r"([^{]*)\{([^}]*)\}(.*)", glob)
    globs = [group[1] + each + group[3] for each in group[2].split(",")] if group else [glob]
    return any(fnmatchcase(name, each) for each in globs)
