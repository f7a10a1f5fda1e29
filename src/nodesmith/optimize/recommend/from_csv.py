"""Recommendations from a file, as of its latest timestamp."""

from nodesmith.optimize.recommend.report import Report, estimated_row, report_of
from nodesmith.optimize.usage.history import History
from nodesmith.optimize.usage_csv import read_usage


def from_csv(source: str, namespace: str = "") -> Report:
    workloads = read_usage(source)
    now = max(float(each.times[-1]) for each in workloads)
    rows = (
        estimated_row(
            each.name.workload,
            History.from_samples(each.times, each.cpu, each.memory),
            now,
            namespace=each.name.namespace,
            container=each.name.container,
            current_cpu_millis=each.cpu_request,
            current_memory_bytes=each.memory_request,
        )
        for each in workloads
        if namespace in ("", each.name.namespace)
    )
    return report_of("csv", rows)
