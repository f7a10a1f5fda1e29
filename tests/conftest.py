import os

import pytest
import structlog
from hypothesis import HealthCheck, settings

from nodesmith.cli.startup import collect_less

pytest.register_assert_rewrite("tests.support")
pytest_plugins = [
    "tests.support.fixtures",
    "tests.support.machines",
    "tests.support.moto",
    "tests.support.ordering",
]

# No operator of a test may see a TuneD that this machine happens to have.
os.environ["NODESMITH_STOCK_FOLDERS"] = ""
os.environ["NODESMITH_SANDBOX_FRUGAL"] = "1"
collect_less()
# Children inherit it. They all wake each other, and use less CPU time if none interrupts another.
os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
if examples := os.environ.get("NODESMITH_FUZZ"):
    settings.register_profile(
        "long", settings(), derandomize=False, max_examples=int(examples), print_blob=True
    )
    settings.load_profile("long")

# The default draws each traceback with rich, which takes seconds.
structlog.configure(
    [structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)]
)
