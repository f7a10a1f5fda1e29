"""The host's own tuned service, which would fight our TuneD over every setting."""

import asyncio
from pathlib import Path

from nodesmith.errors import NodesmithError
from nodesmith.kube.children import spawn
from nodesmith.tuning.agent.programs import has_systemd

_UNIT = "tuned.service"
_RUNNING = ("active", "activating", "reloading", "refreshing")
_NOT_RUNNING = ("inactive", "deactivating", "failed", "maintenance", "unknown")
_NO_SUCH_UNIT = 5
_TIMEOUT = 120.0  # Longer than systemd's own, so that its verdict comes first.


class HostServiceError(NodesmithError):
    """systemd did not answer, or did not do as asked."""


class HostService:
    """It is stopped but never disabled, so a node that boots without the agent has it back."""

    def __init__(self, root: Path, systemctl: Path | None) -> None:
        self._root = root
        self._systemctl = systemctl

    async def is_running(self) -> bool:
        _, output = await self._run("is-active")
        state = output.rpartition("\n")[2]
        if state not in _RUNNING + _NOT_RUNNING and has_systemd(self._root):
            raise HostServiceError(f"systemctl is-active {_UNIT} failed: {output}")
        return state in _RUNNING

    async def stop(self) -> None:
        await self._change("stop")

    async def start(self) -> None:
        await self._change("start")

    async def _change(self, verb: str) -> None:
        status, output = await self._run(verb)
        if status not in (0, _NO_SUCH_UNIT):
            raise HostServiceError(f"systemctl {verb} {_UNIT} failed: {output}")

    async def _run(self, verb: str) -> tuple[int, str]:
        if self._systemctl is None:
            return _NO_SUCH_UNIT, ""
        process = await spawn(
            self._systemctl,
            verb,
            _UNIT,
            cwd=self._root,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        try:
            async with asyncio.timeout(_TIMEOUT):
                output, _ = await process.communicate()
        except TimeoutError:
            raise HostServiceError(f"systemctl {verb} {_UNIT} did not finish") from None
        finally:
            await process.end()
        return await process.wait(), output.decode(errors="replace").strip()
