"""What nodesmith asks of the API server, as Prometheus series."""

from prometheus_client import Counter, Gauge, Histogram

LATENCY_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120)

REQUESTS = Counter(
    "nodesmith_api_requests_total",
    "Requests to the API server. The code is `error` where no answer came.",
    ["method", "resource", "code"],
)
REQUEST_SECONDS = Histogram(
    "nodesmith_api_request_duration_seconds",
    "Time from sending a request to the start of its answer.",
    ["method"],
    buckets=LATENCY_BUCKETS,
)
LISTS = Counter("nodesmith_cache_lists_total", "Full lists, first or repeated.", ["resource"])
WATCH_FAILURES = Counter(
    "nodesmith_cache_failures_total", "Lists and watches that failed or went silent.", ["resource"]
)
CACHED_OBJECTS = Gauge("nodesmith_cache_objects", "Objects held in the cache.", ["resource"])
