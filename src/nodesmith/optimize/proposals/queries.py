"""The PromQL that measures each objective, unless the settings give another.

Times are in milliseconds, and counts are for one replica. The defaults read Istio and vLLM.
"""

import re
from collections.abc import Mapping

_ISTIO = (
    '{reporter="destination",destination_service_namespace="$namespace",'
    'destination_service_name="$service"}'
)
_VLLM = '{namespace="$namespace",service="$service"}'
_VARIABLE = re.compile(r"\$(namespace|service|workload)\b")


def _mean(histogram: str, labels: str) -> str:
    return f"sum(rate({histogram}_sum{labels}[2m])) / sum(rate({histogram}_count{labels}[2m]))"


QUERIES = {
    "ResponseTime": _mean("istio_request_duration_milliseconds", _ISTIO),
    "ServiceTime": "1000 * " + _mean("vllm:request_inference_time_seconds", _VLLM),
    "QueuingTime": "1000 * " + _mean("vllm:request_queue_time_seconds", _VLLM),
    "ConcurrentQueries": f"avg(sum by (instance) (vllm:num_requests_running{_VLLM}))",
    "Transaction": f"avg(sum by (instance) (rate(istio_requests_total{_ISTIO}[2m])))",
    "LLMCache": f"100 * avg(vllm:kv_cache_usage_perc{_VLLM})",
}


def query_for(objective: str, overrides: Mapping[str, str], **names: str) -> str:
    """Fill in `namespace`, `service` and `workload`. No object's name holds a quote."""
    template = overrides.get(objective, QUERIES[objective])
    return _VARIABLE.sub(lambda variable: names[variable[1]], template)
