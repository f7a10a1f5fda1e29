"""The control plane's programs, fetched from conda-forge into the user's cache on first use."""

import asyncio
import fcntl
import os
import platform
import shutil
import sys
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from nodesmith.sandbox.errors import SandboxError

KUBERNETES_VERSION = "1.34"
_PACKAGES = (
    f"kubernetes-server={KUBERNETES_VERSION}",
    f"kubernetes-client={KUBERNETES_VERSION}",
    "etcd",
)


@dataclass(frozen=True, slots=True)
class Binaries:
    """The programs that we run. The real kubelet that comes with them is never one of them."""

    etcd: Path
    kubectl: Path
    api_server: Path
    scheduler: Path
    controller_manager: Path


def cache_directory() -> Path:
    """Return nodesmith's folder in the user's cache. XDG says to ignore a relative setting."""
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "nodesmith"


def ensure_binaries() -> Binaries:
    """Return the programs, fetching them first if the cache does not hold them all."""
    prefix = cache_directory() / f"kubernetes-{KUBERNETES_VERSION}-{platform.machine()}"
    try:
        if not _is_complete(prefix):
            _fetch_once(prefix)
    except OSError as error:
        raise SandboxError(
            f"cannot keep the control plane's programs in {prefix.parent}: {error}. "
            "Set XDG_CACHE_HOME to use another folder."
        ) from error
    return _binaries_in(prefix)


def _binaries_in(prefix: Path) -> Binaries:
    return Binaries(
        etcd=prefix / "bin/etcd",
        kubectl=prefix / "bin/kubectl",
        api_server=prefix / "bin/kube-apiserver",
        scheduler=prefix / "bin/kube-scheduler",
        controller_manager=prefix / "bin/kube-controller-manager",
    )


def _is_complete(prefix: Path) -> bool:
    return all(path.exists() for path in (prefix / ".complete", *astuple(_binaries_in(prefix))))


def _fetch_once(prefix: Path) -> None:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / "fetch.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            _say("Waiting for another process that is fetching the control plane...")
            fcntl.flock(lock, fcntl.LOCK_EX)
        if _is_complete(prefix):
            return
        _say(f"Fetching etcd and Kubernetes {KUBERNETES_VERSION} into {prefix} (first use only)...")
        # Conda packages can embed their prefix, so they are installed in place and then marked
        # complete. Whatever lacks the mark was interrupted.
        shutil.rmtree(prefix, ignore_errors=True)
        downloads = prefix.parent / "downloads"
        _run(_install(prefix, downloads))
        (prefix / ".complete").touch()
        shutil.rmtree(downloads, ignore_errors=True)


def _run(job: Coroutine[Any, Any, None]) -> None:
    """Run `job` in this thread, where Ctrl-C stops it at once, unless a loop already has it."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, job).result()
    return asyncio.run(job)


async def _install(prefix: Path, downloads: Path) -> None:
    import rattler

    try:
        records = await rattler.solve(
            ["conda-forge"],
            _PACKAGES,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        megabytes = sum(record.size or 0 for record in records) // 10**6
        _say(f"Downloading {len(records)} packages from conda-forge, {megabytes} MB...")
        await rattler.install(
            records,
            target_prefix=prefix,
            cache_dir=downloads / "packages",
            execute_link_scripts=False,
            show_progress=sys.stderr.isatty(),
        )
    except Exception as error:  # rattler's exceptions share no base class.
        raise SandboxError(f"cannot fetch the control plane from conda-forge: {error}") from error


def _say(message: str) -> None:
    sys.stderr.write(f"{message}\n")
    sys.stderr.flush()
