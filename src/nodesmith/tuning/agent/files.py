"""TuneD's files under the root: what the agent gives it, and what it leaves for the agent."""

import contextlib
import shutil
from pathlib import Path

from nodesmith.runtime.disk import write_whole
from nodesmith.tuning.agent.steps import DaemonSettings, Tuning
from nodesmith.tuning.includes import PROVIDER_FILES

_PROFILE_FILE = "tuned.conf"
_OURS = ".nodesmith"  # Marks the profile directories that the agent may remove.
_RECOMMENDATION = "recommend.d/50-openshift.conf"
_SOCKET = "run/tuned/tuned.sock"
_BOOTCMDLINE_KEY = "TUNED_BOOT_CMDLINE="
STOCK_DIRECTORIES = ("usr/lib/tuned", "usr/lib/tuned/profiles")
# As a section's name in the recommendation, this would mean "in every section".
_RESERVED_NAMES = frozenset({"DEFAULT"})
# Before 2.23, profiles share /etc/tuned with these.
_OWN_FILES = frozenset(
    {
        "active_profile",
        "bootcmdline",
        "post_loaded_profile",
        "profile_mode",
        "recommend.conf",
        "recommend.d",
        "tuned-main.conf",
    }
)


class TunedFiles:
    """Making one writes nothing."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._etc = root / "etc/tuned"
        # A TuneD keeps custom profiles in the way that it keeps its stock ones.
        old, new = (root / directory for directory in STOCK_DIRECTORIES)
        flat = not new.is_dir() and any(old.glob(f"*/{_PROFILE_FILE}"))
        self._custom = self._etc if flat else self._etc / "profiles"
        self.reserved_names = _RESERVED_NAMES | _OWN_FILES if flat else _RESERVED_NAMES

    def link_host(self) -> None:
        """In a pod, show TuneD the two paths of the host that cannot be mounted."""
        host = self._root / "host"
        if not (host / "etc").is_dir():
            return
        # TuneD backs up there what it changes in /etc/systemd, which outlives the pod.
        (host / "var/lib/tuned").mkdir(parents=True, exist_ok=True)
        for name in ("var/lib/tuned", "etc/sysctl.conf"):
            link = self._root / name
            _remove_if_empty(link)
            if not (link.is_symlink() or link.exists()):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(host / name)

    def write_settings(self, settings: DaemonSettings) -> None:
        """Set our keys in `tuned-main.conf`. An older TuneD ignores those that it does not know."""
        directories = (*STOCK_DIRECTORIES, self._custom.relative_to(self._root))
        ours = {
            "daemon": "1",
            "recommend_command": "1",
            "reapply_sysctl": str(int(settings.reapply_sysctl)),
            "enable_unix_socket": "1",
            "rollback": "not_on_exit",
            "profile_dirs": ",".join(f"/{directory}" for directory in directories),
        }
        (self._root / _SOCKET).parent.mkdir(parents=True, exist_ok=True)
        path = self._etc / "tuned-main.conf"
        lines = [line for line in _read(path).splitlines() if _key(line) not in ours]
        lines += (f"{key} = {value}" for key, value in ours.items())
        _write(path, "\n".join(lines) + "\n")

    def write_profiles(self, profiles: dict[str, str]) -> None:
        for marker in list(self._custom.glob(f"*/{_OURS}")):
            if marker.parent.name not in profiles:
                shutil.rmtree(marker.parent)
        for name, text in profiles.items():
            _write(self._custom / name / _OURS, "")
            _write(self._custom / name / _PROFILE_FILE, text)

    def prepare_load(self, tuning: Tuning) -> None:
        self.write_profiles(tuning.profiles)
        for name in PROVIDER_FILES:
            _write(self._root / name.lstrip("/"), tuning.provider)
        _write(self._etc / _RECOMMENDATION, f"[{tuning.recommended}]\n")
        _write(self._etc / "profile_mode", "auto\n")
        self._blank_results()

    def remove(self) -> None:
        self.write_profiles({})
        for name in PROVIDER_FILES:
            (self._root / name.lstrip("/")).unlink(missing_ok=True)
        (self._etc / _RECOMMENDATION).unlink(missing_ok=True)
        (self._root / _SOCKET).unlink(missing_ok=True)
        self._blank_results()

    def stock_profiles(self) -> dict[str, str]:
        return {
            path.parent.name: _read(path)
            for directory in STOCK_DIRECTORIES
            for path in (self._root / directory).glob(f"*/{_PROFILE_FILE}")
        }

    def active_profile(self) -> str:
        return _read(self._etc / "active_profile").strip()

    def bootcmdline(self) -> str:
        lines = map(str.strip, reversed(_read(self._etc / "bootcmdline").splitlines()))
        last = next((line for line in lines if line.startswith(_BOOTCMDLINE_KEY)), "")
        value = last.removeprefix(_BOOTCMDLINE_KEY)
        return value[1:-1] if value.startswith('"') and value.endswith('"') else value

    def _blank_results(self) -> None:
        """A load that fails, or has no kernel arguments, leaves the previous load's in place."""
        _write(self._etc / "active_profile", "")
        _write(self._etc / "bootcmdline", f'{_BOOTCMDLINE_KEY}""\n')


def _key(line: str) -> str:
    return line.partition("=")[0].strip()


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except (FileNotFoundError, NotADirectoryError):
        return ""


def _write(path: Path, text: str) -> None:
    write_whole(path, [text.encode()], mode=0o644, durable=False)


def _remove_if_empty(path: Path) -> None:
    """Remove an image's placeholder, but never anything with content."""
    with contextlib.suppress(OSError):
        if path.is_dir():
            path.rmdir()
        elif not path.is_symlink() and path.stat().st_size == 0:
            path.unlink()
