"""Releases out of this repository's history, each as a command and as an image."""

import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from nodesmith.sandbox.node.images import PROGRAM

RELEASE = "32735f89ae1470e1df01a6258eba1ae868d839d1"
# Its users may skip those in between.
FIRST_RELEASE = "4f8fd18df2d169279a4242209cf7d0ac2d2cbf97"

_CHECKOUT = Path(__file__).parents[3]
# Not through PYTHONPATH, which the sandbox's stand-ins would inherit.
_START = "import sys; sys.path.insert(0, sys.argv.pop(1)); import nodesmith.__main__"


@dataclass(frozen=True)
class Release:
    root: Path

    @property
    def command(self):
        return (str(self.root / PROGRAM),)

    def starts(self):
        """Return the arguments of each process that it has been run as."""
        return (self.root / "starts").read_text().splitlines()


def unpack_release(commit, root):
    """It runs with the checkout's libraries."""
    git = ["git", "-C", _CHECKOUT, "archive", commit, "src"]
    archive = subprocess.run(git, capture_output=True, check=False)
    if archive.returncode:
        pytest.fail(f"{commit} is not in this clone: run `git fetch --unshallow`")
    subprocess.run(["tar", "-x", "-C", root], input=archive.stdout, check=True)
    # Between releases the checkout has the same version, and much is done only if that differs.
    with (root / "src/nodesmith/__init__.py").open("a") as package:
        package.write('__version__ += "-previous"\n')
    python = shlex.join([sys.executable, "-P", "-c", _START, str(root / "src")])
    program, starts = root / PROGRAM, shlex.quote(str(root / "starts"))
    program.parent.mkdir(parents=True)
    program.write_text(f'#!/bin/sh\necho "$*" >>{starts}\nexec {python} "$@"\n')
    program.chmod(0o755)
    return Release(root)
