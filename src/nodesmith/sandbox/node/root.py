"""The directories that stand for a container's root and for a node's own paths."""

import shutil
import stat
from collections.abc import Mapping
from pathlib import Path

from nodesmith.sandbox.errors import ContainerError
from nodesmith.sandbox.node.api import Container, HostPath
from nodesmith.sandbox.node.command import expand, is_inside, under
from nodesmith.sandbox.standins import seed_image

_IS_OF_TYPE = {
    "Directory": stat.S_ISDIR,
    "File": stat.S_ISREG,
    "Socket": stat.S_ISSOCK,
    "CharDevice": stat.S_ISCHR,
    "BlockDevice": stat.S_ISBLK,
}


def host_path(host: Path, volume: HostPath) -> Path:
    """Return a hostPath volume's place under `host`, creating or checking it as its type says."""
    path = under(host, volume.path)
    if not is_inside(path, host):
        raise ContainerError(f"hostPath {volume.path} is a link that leaves the simulated host")
    # For a volume with no type, it is the container runtime that makes a directory.
    if volume.type in ("", "DirectoryOrCreate") and not path.exists():
        path.mkdir(parents=True)
    if volume.type == "FileOrCreate" and path.parent.is_dir() and not path.exists():
        path.touch()
    kind = volume.type.removesuffix("OrCreate")
    if kind and not (path.exists() and _IS_OF_TYPE[kind](path.stat().st_mode)):
        raise ContainerError(f"hostPath type check failed: {volume.path} is not a {kind}")
    return path


def mount_table(
    container: Container, variables: Mapping[str, str], volumes: Mapping[str, Path], *bounds: Path
) -> dict[str, Path]:
    """Return what each of a container's mount paths leads to, inside one of `bounds`."""
    table = {}
    for mount in container.volume_mounts:
        source = under(
            volumes[mount.name], mount.sub_path or expand(mount.sub_path_expr, variables)
        )
        if not any(is_inside(source, bound) for bound in bounds):
            raise ContainerError(f"the subPath of {mount.name} leaves the simulated node")
        if not source.exists():
            source.mkdir(parents=True)
        table[mount.mount_path] = source
    return table


def build_root(root: Path, mounts: Mapping[str, Path]) -> None:
    """Make `root` a fresh copy of our image, with a link in place of each mount."""
    links = {under(root, path): source for path, source in mounts.items()}
    for link in links:
        # The inner link would land in the outer volume, for every other pod to see.
        if link == root or not links.keys().isdisjoint(link.parents):
            path = Path("/", link.relative_to(root))
            raise ContainerError(f"simulated nodes cannot mount {path} at / or in another mount")
    _remove(root)
    root.mkdir(parents=True)
    seed_image(root)
    for link, source in links.items():
        _remove(link)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(source)


def link_in_image(root: Path, path: str, source: Path) -> None:
    """Make `source` a part of the image at `path`, unless a mount is in its way."""
    link = under(root, path)
    if is_inside(link, root) and not link.exists():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(source)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
