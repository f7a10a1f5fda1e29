"""The Node Tuning Operator's series, under its names, so that existing alerts keep working."""

from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import Counter, Gauge

PROFILE_CALCULATED = Counter(
    "nto_profile_calculated_total", "Times that a node's profile was decided.", ["node", "profile"]
)
POD_LABELS_USED = Gauge("nto_pod_labels_used_info", "1 while some rule tests pod labels.")
DEGRADED = Gauge("nto_degraded_info", "1 while tuning as a whole is Degraded.")
INVALID_TUNED = Gauge("nto_invalid_tuned_exist_info", "1 while some Tuned is not Valid.")
BUILD = Gauge("nto_build_info", "Always 1; the label holds the release.", ["version"])


@contextmanager
def reporting(release_version: str) -> Iterator[None]:
    """Report during the block only, so that a former leader keeps no alert firing."""
    BUILD.labels(release_version).set(1)
    try:
        yield
    finally:
        BUILD.clear()
        PROFILE_CALCULATED.clear()
        for gauge in (POD_LABELS_USED, DEGRADED, INVALID_TUNED):
            gauge.set(0)
