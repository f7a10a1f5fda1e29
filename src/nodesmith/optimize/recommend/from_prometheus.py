"""Recommendations from Prometheus alone. Current requests come from kube-state-metrics."""

import math
from collections import defaultdict

from nodesmith.errors import InputError
from nodesmith.optimize.recommend.report import Report, estimated_row, report_of
from nodesmith.optimize.settings import OptimizeSettings
from nodesmith.optimize.usage.importing import read_histories
from nodesmith.optimize.usage.owners import former_owner
from nodesmith.optimize.usage.prometheus import Prometheus, quoted

# By namespace, workload and container, and then by resource: each replica's request.
_Requests = dict[tuple[str, str, str], dict[str, list[float]]]


async def from_prometheus(settings: OptimizeSettings, namespace: str, now: float) -> Report:
    usage = settings.usage
    start = now - usage.backfill.total_seconds()
    async with Prometheus(settings.prometheus) as prometheus:
        store = await read_histories(prometheus, start, now, settings=usage, namespace=namespace)
        labels = {**usage.labels, **({"namespace": namespace} if namespace else {})}
        requests = await _requests(prometheus, labels, now)
    if not len(store):
        raise InputError(
            "Prometheus has no container_memory_working_set_bytes with namespace, pod and "
            f"container labels{f' in {namespace}' if namespace else ''}: "
            "it must scrape the kubelets' /metrics/cadvisor"
        )
    rows = []
    for key in store.keys():  # noqa: SIM118 - It is a list, and no dict.
        if history := store.history(key):
            current = requests.get((key.namespace, key.name, key.container), {})
            cpu, memory = current.get("cpu", []), current.get("memory", [])
            row = estimated_row(
                key.name,
                history,
                now,
                namespace=key.namespace,
                kind=key.kind,
                container=key.container,
                current_cpu_millis=round(1000 * sum(cpu) / len(cpu)) if cpu else None,
                current_memory_bytes=round(sum(memory) / len(memory)) if memory else None,
                replicas=max(len(cpu), len(memory)) or None,
            )
            rows.append(row)
    unknown = "current requests are unknown: Prometheus has no kube_pod_container_resource_requests"
    return report_of("prometheus", rows, () if requests else (unknown,))


async def _requests(prometheus: Prometheus, labels: dict[str, str], now: float) -> _Requests:
    matchers = "".join(f"{name}={quoted(value)}," for name, value in labels.items())
    query = (
        "max by (namespace, pod, container, resource) "
        f'(kube_pod_container_resource_requests{{{matchers}resource=~"cpu|memory"}}) '
        "unless on (namespace, pod) "
        f'(kube_pod_status_phase{{{matchers}phase=~"Succeeded|Failed"}} == 1)'
    )
    requests: _Requests = defaultdict(lambda: defaultdict(list))
    for sample in await prometheus.query(query, now):
        namespace, pod, container = (
            sample.labels.get(n, "") for n in ("namespace", "pod", "container")
        )
        if (owner := former_owner(None, {}, namespace, pod)) and math.isfinite(sample.value):
            requests[namespace, owner[1], container][sample.labels["resource"]].append(sample.value)
    return requests
