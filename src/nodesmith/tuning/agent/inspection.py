"""Compares the kernel's real values with what a load left, and repairs them one by one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import structlog

from nodesmith.tuning.agent import drift, forwarding, host_sysctls, originals
from nodesmith.tuning.agent.asked import Asked
from nodesmith.tuning.agent.drift import Drift, satisfies
from nodesmith.tuning.agent.host_sysctls import HostSysctl
from nodesmith.tuning.agent.kernel_files import display_name, read_value, write_value
from nodesmith.tuning.agent.tuned_log import Override

log = structlog.get_logger()

MAX_WATCHED = 4096
# The kernel zeroes one of these when its twin is set, and the twin is the one to watch.
_DIRTY_LIMITS = "proc/sys/vm/dirty_"
# Reading these can interrupt the CPU that they belong to, which may be an isolated one.
_READ_ON_ITS_CPU = "/energy_perf"


@dataclass(frozen=True, slots=True)
class Findings:
    """Settings are named as in a profile."""

    overrides: tuple[Override, ...] = ()
    # For these `overrides` is the whole truth, whatever TuneD has logged.
    judged: frozenset[str] = frozenset()
    repaired: tuple[str, ...] = ()
    contested: tuple[str, ...] = ()
    forwarding_kept: tuple[str, ...] = ()
    # Drifted, and of a kind that is never repaired.
    changed: tuple[str, ...] = ()


NO_FINDINGS = Findings()


@dataclass(frozen=True, slots=True)
class Baseline:
    """What is to hold until the next load."""

    asked: Asked = field(default_factory=dict)
    expected: dict[str, str] = field(default_factory=dict)
    host_wins: bool = False


def take_baseline(
    root: Path, asked: Asked, changed: Mapping[str, str], *, host_wins: bool
) -> Baseline:
    """Call it right after a load. `changed` has the settings that the load changed.

    The kernel may round a value or show it another way, so it is the real one that must hold.
    """
    host = host_sysctls.final(host_sysctls.read(root)) if host_wins else {}
    by_plugins = changed.keys() & originals.plugin_files(root) - asked.keys()
    unnamed = sorted(path for path in by_plugins if _READ_ON_ITS_CPU not in path)
    expected = {}
    for path in islice([*asked, *unnamed], MAX_WATCHED):
        real, value = read_value(root / path), asked.get(path)
        if real is None or (real == "0" and path.startswith(_DIRTY_LIMITS)):
            continue
        if value is not None and path in host:
            expected[path] = value  # For when the host's files no longer have it.
        elif value is not None and satisfies(real, value):
            expected[path] = value if drift.is_bound(value) else real
        elif path in changed:
            expected[path] = real
    return Baseline(asked, expected, host_wins)


def inspect(
    root: Path, baseline: Baseline, history: Mapping[str, Drift], now: float
) -> tuple[Findings, dict[str, Drift]]:
    """Repair what has drifted. Return what there is to report, and the new history."""
    lines = host_sysctls.read(root) if baseline.host_wins else []
    host = host_sysctls.final([line for line in lines if not line.turns_off_forwarding])
    real = _read_all(root, baseline.expected)
    values = {path: line.value for path, line in host.items()}
    verdict = drift.judge(baseline.expected, real, values, history, now)
    for path, value in verdict.writes.items():
        log.warning("repairing drift", setting=display_name(path), found=real[path], value=value)
        write_value(root / path, value)
    real |= _read_all(root, verdict.writes)
    known = {path: value for path, value in baseline.asked.items() if path in real and value}
    drifted = {display_name(path): past for path, past in verdict.history.items()}
    findings = Findings(
        overrides=_overrides(known, real, host),
        judged=frozenset(map(display_name, known)),
        repaired=tuple(name for name, past in drifted.items() if not past.contested),
        contested=tuple(name for name, past in drifted.items() if past.contested),
        forwarding_kept=_forwarding_kept(root, lines),
    )
    return findings, verdict.history


def _read_all(root: Path, paths: Mapping[str, str]) -> dict[str, str]:
    return {path: value for path in paths if (value := read_value(root / path)) is not None}


def _overrides(
    asked: Mapping[str, str], real: Mapping[str, str], host: Mapping[str, HostSysctl]
) -> tuple[Override, ...]:
    return tuple(
        Override(display_name(path), value, " ".join(real[path].split()), host[path].file)
        for path, value in asked.items()
        if path in host
        and satisfies(real[path], host[path].value)
        and not satisfies(real[path], value)
    )


def _forwarding_kept(root: Path, lines: list[HostSysctl]) -> tuple[str, ...]:
    return tuple(
        f"{display_name(path)} in {line.file}"
        for path, line in host_sysctls.final(lines).items()
        if forwarding.turns_off(path, line.value) and forwarding.is_on(root, path)
    )
