"""The size that a workload's containers have now."""

from nodesmith.kube.view import View
from nodesmith.optimize.api.action import Size
from nodesmith.optimize.kinds import Amounts, Container, Controller
from nodesmith.optimize.kinds.neighbours import LIMIT_RANGES_BY_NAMESPACE, LimitRangeItem
from nodesmith.optimize.policies.rules import RESOURCES
from nodesmith.optimize.workloads import pods_of, target_of

# On a workload whose pods were resized in place, and so differ from its template.
SIZES_ANNOTATION = "nodesmith.dev/sizes"


def limit_ranges(view: View, namespace: str) -> list[LimitRangeItem]:
    found = sorted(view.lookup(LIMIT_RANGES_BY_NAMESPACE, namespace), key=lambda each: each.name)
    return [item for each in found for item in each.spec.limits or ()]


def size_of(container: Container, ranges: list[LimitRangeItem]) -> Size:
    """With what the API server and the LimitRanges fill in when a pod is made."""
    limits = dict(container.resources.limits)
    requests = {**limits, **container.resources.requests}
    for item in ranges:
        if item.type == "Container":
            limits = {**item.default, **limits}
            requests = {**item.default_request, **requests}
    return Size(requests=_cpu_and_memory(requests), limits=_cpu_and_memory(limits))


def current_sizes(view: View, workload: Controller) -> dict[str, Size]:
    """Return the sizes of the template's containers and sidecars. Injected ones are left out."""
    ranges = limit_ranges(view, workload.metadata.namespace)
    template = {c.name: size_of(c, ranges) for c in workload.template.spec.running_containers}
    sizes = dict(template)
    if SIZES_ANNOTATION in workload.metadata.annotations:
        # A new pod has the template's size until it is resized too.
        for pod in sorted(pods_of(view, target_of(workload)), key=lambda pod: pod.name):
            if not pod.is_finished and not pod.is_terminating:
                for container in pod.spec.running_containers:
                    size = size_of(container, [])
                    if template.get(container.name, size) != size:
                        sizes[container.name] = size
    return sizes


def _cpu_and_memory(amounts: Amounts) -> dict[str, str]:
    return {resource: str(amounts[resource]) for resource in RESOURCES if resource in amounts}
