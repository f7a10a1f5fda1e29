"""Runs expressions in a worker process, so that none can stall, crash or swell its caller."""

import asyncio
import signal
import sys
from collections.abc import Mapping
from typing import Self

import msgspec

from nodesmith.errors import NodesmithError
from nodesmith.kube.children import Child, spawn

# Of processor time, so that a verdict does not depend on the machine's load or the pod's limit.
MAX_SECONDS = 30.0
# What one expression may allocate, beyond its inputs.
MAX_MEMORY = 128 * 2**20


class Source(msgspec.Struct, frozen=True):
    """A file with one JSON object a line."""

    path: str = ""
    is_list: bool = True


class Question(msgspec.Struct, frozen=True):
    expression: str
    inputs: Mapping[str, Source]
    variables: Mapping[str, str]
    # If true, it must give a list of offenders instead of a boolean.
    lists: bool = False
    # If true, the inputs are not read.
    compile_only: bool = False
    seconds: float = MAX_SECONDS


class Answer(msgspec.Struct, frozen=True):
    holds: bool = False
    # The first of them in order, and how many there are.
    offenders: tuple[str, ...] = ()
    count: int = 0
    error: str = ""
    is_missing_key: bool = False


class WorkerError(NodesmithError):
    """The worker ended for a reason that may have nothing to do with the expression."""


class Engine:
    """Use it in `async with`, one question at a time. The worker starts when it is needed."""

    def __init__(self) -> None:
        self._worker: Child | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._worker:
            await self._worker.end()

    @property
    def pid(self) -> int | None:
        return self._worker.pid if self._worker else None

    async def ask(self, question: Question) -> Answer:
        worker = self._worker = self._worker or await _start()
        assert worker.stdin
        assert worker.stdout
        worker.stdin.write(msgspec.json.encode(question) + b"\n")
        if (line := await worker.stdout.readline()).endswith(b"\n"):
            return msgspec.json.decode(line, type=Answer)
        worker.stdin.close()
        status = await worker.wait()
        self._worker = None
        if status == -signal.SIGPROF:
            return Answer(error=f"it was stopped after {question.seconds:g} s of processor time")
        if -status in (signal.SIGSEGV, signal.SIGABRT):
            return Answer(error="it is too large or too deeply nested for the CEL library")
        cure = ": raise scanLimits.memory" if status == -signal.SIGKILL else ""
        raise WorkerError(f"the CEL worker ended with status {status}{cure}")


async def _start() -> Child:
    return await spawn(
        *(sys.executable, "-P", "-m", "nodesmith.compliance.cel.worker"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        limit=2**20,
    )
