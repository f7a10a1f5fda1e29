"""Spares a process some of the cost of starting and ending. A pod may have a fraction of a core."""

import atexit
import gc
import sys
from importlib import import_module

# Few of the objects that an import, a list or a plan makes are garbage in cycles. Python says 700.
_YOUNG_OBJECTS = 10_000


def collect_less() -> None:
    gc.set_threshold(_YOUNG_OBJECTS)
    # On its way out, Python would search every module for garbage.
    atexit.register(gc.freeze)


def log_without_rich() -> None:
    """structlog loads rich if it can, for tracebacks that we never draw."""
    if "rich" not in sys.modules:
        sys.modules["rich"] = None  # type: ignore[assignment]
        try:
            import_module("structlog")
        finally:
            del sys.modules["rich"]
