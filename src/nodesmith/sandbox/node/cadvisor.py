"""Simulated CPU throttling, in the form of a kubelet's /metrics/cadvisor."""

import re
from collections.abc import Iterable
from datetime import datetime

from nodesmith.kube.quantity import parse_quantity
from nodesmith.sandbox.node.api import THROTTLED_ANNOTATION
from nodesmith.sandbox.node.pod import PodWorker
from nodesmith.sandbox.node.usage import container_usage

_PERIOD_MICROSECONDS = 100_000


class Cadvisor:
    """Adds up time between readings. A container that restarts has new counters."""

    def __init__(self) -> None:
        self._counters: dict[str, tuple[datetime, float, float]] = {}

    def exposition(self, workers: Iterable[PodWorker], now: datetime) -> str:
        previous, self._counters = self._counters, {}
        lines = []
        for worker in workers:
            pod = worker.pod
            asked = pod.metadata.annotations.get(THROTTLED_ANNOTATION, "")
            percent = int(asked.rstrip("%")) if re.fullmatch("[0-9]{1,2}%?", asked) else 0
            for container in worker.containers:
                if not container.is_running:
                    continue
                spec = container.spec
                cgroup = f"/kubepods/pod{pod.metadata.uid}/{spec.name}-{container.restarts}"
                since, used, throttled = previous.get(cgroup, (now, 0, 0))
                more = container_usage(pod, spec).nano_cores * (now - since).total_seconds() / 1e9
                used += more
                throttled += more * percent / (100 - percent)
                self._counters[cgroup] = now, used, throttled
                values = {"cpu_usage_seconds_total": used, "spec_cpu_period": _PERIOD_MICROSECONDS}
                if limit := parse_quantity(spec.resources.limits.get("cpu", "0")).milli_value:
                    values["cpu_cfs_throttled_seconds_total"] = throttled
                    values["spec_cpu_quota"] = limit * _PERIOD_MICROSECONDS // 1000
                labels = (
                    f'container="{spec.name}",id="{cgroup}",'
                    f'namespace="{pod.metadata.namespace}",pod="{pod.name}"'
                )
                lines += [f"container_{name}{{{labels}}} {each}\n" for name, each in values.items()]
        return "".join(sorted(lines))
