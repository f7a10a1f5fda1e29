"""Actions, as Prometheus series."""

from prometheus_client import Counter, Gauge, Histogram

ACTIONS = Gauge("nodesmith_actions", "Actions, by their phase.", ["phase"])
FINISHED = Counter(
    "nodesmith_actions_finished_total", "Actions, by how they ended.", ["type", "phase"]
)
SECONDS = Histogram(
    "nodesmith_action_duration_seconds",
    "Time from an Action's start to its end.",
    ["type"],
    buckets=(1, 10, 30, 60, 300, 600, 1800, 3600, 86_400),
)
POD_RESIZES = Counter(
    "nodesmith_new_pod_resizes_total", "New pods that were given a kept size.", ["outcome"]
)
