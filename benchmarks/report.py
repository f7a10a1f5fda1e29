"""Figures, their targets, and the table that shows them."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.table import Table


@dataclass(frozen=True)
class Figure:
    """With a baseline, the target bounds the ratio; without one, the value itself."""

    name: str
    value: float
    unit: str
    baseline: float | None = None
    baseline_name: str = ""
    target: float | None = None

    @property
    def score(self) -> float:
        """Nothing is a multiple of zero, so such a baseline gives no ratio and meets no target."""
        if self.baseline is None:
            return self.value
        return self.value / self.baseline if self.baseline else math.nan

    @property
    def is_met(self) -> bool:
        return self.target is None or self.score <= self.target


def show(title: str, figures: Sequence[Figure]) -> None:
    table = Table("Figure", "Measured", "Baseline", "Ratio", "Target", "", title=title)
    for figure in figures:
        has_baseline, has_target = figure.baseline is not None, figure.target is not None
        table.add_row(
            figure.name,
            f"{figure.value:.4g} {figure.unit}",
            f"{figure.baseline:.4g} {figure.unit}, {figure.baseline_name}" if has_baseline else "",
            f"{figure.score:.2f}" if figure.baseline else "",
            f"≤ {figure.target:g} {'' if has_baseline else figure.unit}" if has_target else "",
            ("met" if figure.is_met else "MISSED") if has_target else "",
        )
    Console(width=None if sys.stdout.isatty() else 150).print(table)


def progress(text: str) -> None:
    sys.stderr.write(f"==> {text}\n")


def percentile(values: Sequence[float], share: float) -> float:
    """Return the smallest value that at least this share of the values do not exceed."""
    return sorted(values)[math.ceil(share * len(values)) - 1]


def memory_mib(pid: int, field: str = "VmRSS") -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def peak_memory_mib(pid: int) -> float:
    return memory_mib(pid, "VmHWM")
