"""Looking at processes that a test started, directly or not."""

import contextlib
from pathlib import Path


def is_alive(pid):
    """Whether the process exists and is more than a zombie that awaits its parent."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def working_in(directory):
    """Return the pids of our processes whose working directory is, or was, in `directory`."""
    found = []
    for link in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if str((link / "cwd").readlink()).startswith(str(directory)):
                found.append(int(link.name))
    return found
