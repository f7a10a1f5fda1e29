"""A backtest as one SVG picture: for each resource, what was reserved and how often it failed."""

from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.resources import files

import numpy as np
from jinja2 import Environment, StrictUndefined

from nodesmith.optimize.backtest.replay import Backtest, Score


def to_svg(found: Backtest) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = (files("nodesmith.optimize.backtest") / "plot.svg").read_text(encoding="utf-8")
    days = found.days
    return environment.from_string(template).render(
        found=found,
        ends=[f"{datetime.fromtimestamp(day, UTC):%Y-%m-%d}" for day in (days[0], days[-1])],
        # From 0 to 1 along the axis.
        places=((days - days[0]) / (np.ptp(days) or 1)).tolist(),
        panels=(
            _panel("CPU", found.cpu, "cores", 1000, "Samples"),
            _panel("Memory", found.memory, "GiB", 2**30, "Daily peaks"),
        ),
    )


def _panel(
    name: str, scores: Mapping[str, Score], unit: str, size: int, demands: str
) -> dict[str, object]:
    highest = max(float(score.daily.max()) for score in scores.values()) / size
    steps = 10 ** np.floor(np.log10(highest / 4)) * np.array((1, 1.5, 2, 2.5, 3, 4, 5, 7.5, 10))
    return {
        "title": f"{name} requested each day, {unit}",
        "top": 4 * float(steps[np.argmax(4 * steps >= highest)]),
        "lines": [(score.daily / size).tolist() for score in scores.values()],
        "bars": (
            (f"Mean request, {unit}", "%.1f", [s.reserved / size for s in scores.values()]),
            (
                f"{demands} over the request",
                "%.2f%%",
                [100 * s.over_share for s in scores.values()],
            ),
            ("Demand left short", "%.2f%%", [100 * s.short_share for s in scores.values()]),
        ),
    }
