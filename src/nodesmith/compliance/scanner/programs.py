"""Running another program, which never outlives its caller."""

import asyncio
import signal
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import NamedTuple

from nodesmith.errors import NodesmithError
from nodesmith.kube.children import spawn

# How much is kept of the start of its stderr, and of the end.
_LOG_BYTES = 512 * 1024


class Ended(NamedTuple):
    code: int
    log: str

    @property
    def how(self) -> str:
        if self.code >= 0:
            return f"ended with code {self.code}"
        hint = ", perhaps for lack of memory" if -self.code == signal.SIGKILL else ""
        return f"was killed by signal {-self.code}{hint}"


async def run_program(
    command: Sequence[str | Path],
    environment: Mapping[str, str],
    *,
    output: Path | None = None,
    timeout: float | None = None,
) -> Ended:
    """Wait for its end, or raise TimeoutError."""
    with ExitStack() as files:
        stdout = files.enter_context(output.open("wb")) if output else DEVNULL
        try:
            process = await spawn(
                *command, env=environment, stdin=DEVNULL, stdout=stdout, stderr=PIPE
            )
        except OSError as error:
            raise NodesmithError(f"cannot run {command[0]}: {error.strerror}") from None
    try:
        async with asyncio.timeout(timeout):
            log = await _both_ends(process)
            return Ended(await process.wait(), log.decode(errors="replace"))
    finally:
        await process.end()


async def _both_ends(process: asyncio.subprocess.Process) -> bytearray:
    log = bytearray()
    while process.stderr and (chunk := await process.stderr.read(_LOG_BYTES)):
        log += chunk
        del log[_LOG_BYTES:-_LOG_BYTES]
    return log
