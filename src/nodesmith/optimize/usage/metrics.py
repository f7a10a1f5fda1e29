"""The collection and keeping of usage, as Prometheus series."""

from prometheus_client import Counter, Gauge

READS = Counter(
    "nodesmith_usage_reads_total",
    "Readings of a kubelet's summary or cAdvisor, and imports from Prometheus.",
    ["source", "outcome"],
)
OOM_KILLS = Counter("nodesmith_usage_oom_kills_total", "OOM kills that were added to a history.")
CONTAINERS = Gauge("nodesmith_usage_containers", "Containers of workloads that have a history.")
CHECKPOINT_WRITES = Counter(
    "nodesmith_usage_checkpoint_writes_total", "Writes of usage checkpoints.", ["outcome"]
)
UNREADABLE_CHECKPOINTS = Gauge(
    "nodesmith_usage_unreadable_checkpoints", "Checkpoints whose histories are withheld."
)
