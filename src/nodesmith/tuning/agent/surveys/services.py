"""Whether systemd's units are started, stopped, enabled and disabled as `[service]` says."""

import re
import subprocess
from pathlib import Path

import structlog

from nodesmith.tuning.agent.surveys.survey import Item, sections_of
from nodesmith.tuning.resolver.result import Resolution

log = structlog.get_logger()

_TIMEOUT = 10
_PREFIX = "service."
# A glob or a bare template would not get exactly one answer.
_UNIT = re.compile(r"\w[\w:.\\-]*(@[\w:\\-][\w:.\\-]*)?", re.ASCII)
_RUNS, _AT_BOOT = "ActiveState", "UnitFileState"
_COMMANDS = {"start": _RUNS, "stop": _RUNS, "enable": _AT_BOOT, "disable": _AT_BOOT}
# The command that each state bears out. Others, such as `activating` or `static`, say nothing.
_STATES = {
    "active": "start",
    "inactive": "stop",
    "failed": "stop",
    "enabled": "enable",
    "disabled": "disable",
    "masked": "disable",
}


class Services:
    def __init__(self, root: Path, resolution: Resolution, systemctl: Path | None) -> None:
        self._root = root
        self._systemctl = systemctl
        self._commands: dict[str, dict[str, str]] = {}
        for section in sections_of(resolution, "service"):
            for key, setting in section.settings.items():
                unit = key.removeprefix(_PREFIX)
                if key.startswith(_PREFIX) and _UNIT.fullmatch(unit):
                    words = re.split(r"\s*[,;]\s*", setting.value or "")
                    self._commands[unit] = {_COMMANDS[w]: w for w in words if w in _COMMANDS}

    def __call__(self) -> dict[Item, bool]:
        answers = self._ask().strip().split("\n\n")
        if len(answers) != len(self._commands):
            return {}
        verdicts = {}
        for (unit, commands), answer in zip(self._commands.items(), answers, strict=True):
            for aspect, _, state in (line.partition("=") for line in answer.splitlines()):
                if aspect in commands and state in _STATES:
                    item = Item(f"{_PREFIX}{unit}={commands[aspect]}")
                    verdicts[item] = _STATES[state] == commands[aspect]
        return verdicts

    def _ask(self) -> str:
        if not (self._systemctl and self._commands):
            return ""
        try:
            return subprocess.run(
                [self._systemctl, "show", f"--property={_RUNS},{_AT_BOOT}", *self._commands],
                cwd=self._root,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_TIMEOUT,
                check=True,
            ).stdout
        except (OSError, subprocess.SubprocessError) as error:
            log.warning("cannot check the profile's services", error=str(error))
            return ""
