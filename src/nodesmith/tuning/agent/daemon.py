"""One TuneD process, as a child of the agent."""

import asyncio
import contextlib
import signal
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Self

import structlog

from nodesmith.kube.children import spawn_with
from nodesmith.tuning.agent.tuned_log import End, Load, is_log_line, quote, read_line

log = structlog.get_logger()

_MAX_LINE_BYTES = 8192
# A script that TuneD left running may hold the pipe open for ever.
_DRAIN_SECONDS = 1.0


class Daemon(asyncio.SubprocessProtocol):
    """`on_news` is called when it complains or dies between loads."""

    _transport: asyncio.SubprocessTransport

    def __init__(self, on_news: Callable[[], None]) -> None:
        self.load = Load()
        self._on_news = on_news
        self._loop = asyncio.get_running_loop()
        self._gone = asyncio.Event()
        self._heard = asyncio.Event()
        self._stopping = False
        self._unfinished_line = b""
        self._last_words = ""
        self._started_at = self._last_heard_at = self._loop.time()

    @classmethod
    async def start(
        cls, program: Path, root: Path, *, debug: bool, on_news: Callable[[], None]
    ) -> Self:
        daemon = cls(on_news)
        await spawn_with(
            lambda: daemon,
            str(program),
            "--no-dbus",
            *(["--debug"] if debug else []),
            cwd=root,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        return daemon

    @property
    def is_alive(self) -> bool:
        return not self._gone.is_set()

    @property
    def lifetime(self) -> float:
        return self._loop.time() - self._started_at

    async def reload(self, settle: float) -> None:
        await asyncio.sleep(self._last_heard_at + settle - self._loop.time())
        self.load = Load()
        self._send(signal.SIGHUP)

    async def load_ended(self, silence: float) -> Load:
        """Wait for the load to end, or for `silence` seconds without a word."""
        while self.load.end is None:
            self._heard.clear()
            if not self.is_alive:
                self.load = replace(self.load, end=End.EXITED, cause=self._exit_cause())
            elif not await _is_set_within(self._heard, silence):
                self.load = replace(self.load, end=End.SILENT)
        return self.load

    async def stop(self, grace: float) -> None:
        self._stopping = True
        self._send(signal.SIGTERM)
        if not await _is_set_within(self._gone, grace):
            log.warning("killing tuned, which did not stop", seconds=grace)
            self._send(signal.SIGKILL)
            await self._gone.wait()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport = transport

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        *lines, rest = (self._unfinished_line + data).split(b"\n")
        self._unfinished_line = rest[:_MAX_LINE_BYTES]
        for line in lines:
            self._hear(line)

    def process_exited(self) -> None:
        self._loop.call_later(_DRAIN_SECONDS, self._transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._hear(self._unfinished_line)
        self._transport.close()
        self._gone.set()
        self._heard.set()
        if not self._stopping:
            log.warning("tuned exited", cause=self._exit_cause())
            self._on_news()

    def _hear(self, raw: bytes) -> None:
        if not (line := raw[:_MAX_LINE_BYTES].decode(errors="replace").rstrip()):
            return
        log.info("tuned says", line=line)
        if self._stopping:
            return
        self._last_heard_at = self._loop.time()
        self._heard.set()
        if not is_log_line(line):  # Fatal errors and tracebacks bypass TuneD's logger.
            self._last_words = quote(line)
        before, self.load = self.load, read_line(self.load, line)
        if before.end is not None and self.load != before:
            self._on_news()

    def _exit_cause(self) -> str:
        status = self._transport.get_returncode() or 0
        how = f"signal {-status}" if status < 0 else f"status {status}"
        words = self._last_words or " | ".join(self.load.errors)
        return f"{words} ({how})" if words else how

    def _send(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            self._transport.send_signal(number)


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
