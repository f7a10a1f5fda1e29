"""The real Prometheus on loopback, with a past that promtool wrote."""

import contextlib
import re
import subprocess
import time

from nodesmith.optimize.usage.prometheus import quoted
from nodesmith.sandbox.process import Process
from nodesmith.sandbox.prometheus import ensure_prometheus
from tests.support.waiting import PATIENCE


def series(metric, labels, points):
    """Return OpenMetrics lines for pairs of a time and a value."""
    name = f"{metric}{{{','.join(f'{key}={quoted(text)}' for key, text in labels.items())}}}"
    return [f"{name} {value} {at}" for at, value in points]


@contextlib.contextmanager
def running_prometheus(directory, lines, *flags):
    """Yield its URL. It scrapes nothing."""
    programs = ensure_prometheus()
    (directory / "past.txt").write_text("\n".join([*lines, "# EOF\n"]), encoding="utf-8")
    (directory / "prometheus.yml").write_text("{}")
    backfill = ["tsdb", "create-blocks-from", "--max-block-duration=500h", "openmetrics"]
    command = [programs.promtool, *backfill, "past.txt", "data"]
    subprocess.run(command, cwd=directory, check=True, stdout=subprocess.DEVNULL)
    places = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    process = Process(
        [programs.prometheus, *places, "--web.listen-address=127.0.0.1:0", *flags],
        log=directory / "prometheus.log",
        cwd=directory,
    )
    try:
        deadline = time.monotonic() + PATIENCE
        while not (url := _ready(process)):
            process.check("Prometheus")
            if time.monotonic() > deadline:
                raise process.failure("Prometheus is not ready")
            time.sleep(0.05)
        yield url
    finally:
        process.kill()


def _ready(process):
    log = process.log.read_text()
    found = re.search(r'"Listening on".* address=(127\.0\.0\.1:\d+)', log)
    return found and "Server is ready" in log and f"http://{found[1]}"
