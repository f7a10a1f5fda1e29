"""The real helm, fetched from conda-forge as the sandbox's programs are."""

import json
import platform
import subprocess
from dataclasses import dataclass
from pathlib import Path

from nodesmith.sandbox import frugal
from nodesmith.sandbox.binaries import ensure_packages
from nodesmith.sandbox.downloads import Download, cache_directory

# Exact, since 4.2.1 waits out its whole time-out for a hook that is already deleted.
VERSION = "4.2.0"


def ensure_helm() -> Path:
    prefix = cache_directory() / f"helm-{VERSION}-{platform.machine()}"
    program = prefix / "bin/helm"
    ensure_packages(Download(f"Helm {VERSION}", prefix, [program]), [f"kubernetes-helm={VERSION}"])
    return program


@dataclass(frozen=True)
class Helm:
    """Knows nothing of the user's clusters and repositories."""

    program: Path
    home: Path

    def attempt(self, *args, values=None):
        return subprocess.run(
            [self.program, *args, *(() if values is None else ["--values=-"])],
            input=json.dumps(values),
            env={"HOME": str(self.home), **frugal.GO_COMMAND},
            capture_output=True,
            text=True,
            check=False,
        )

    def __call__(self, *args, values=None):
        result = self.attempt(*args, values=values)
        assert result.returncode == 0, result.stderr
        return result.stdout
