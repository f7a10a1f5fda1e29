"""What a rule's input stands for. No I/O."""

import re
from typing import NamedTuple

from nodesmith.compliance.api.content import KubernetesInput
from nodesmith.errors import InputError
from nodesmith.kube.scope import path_segment

# Not a resource of the API: each node's live kubelet configuration.
KUBELETS = "nodes/proxy/configz"

_NAME = re.compile(r"[a-z0-9][-a-z0-9.]*")


class Target(NamedTuple):
    """Inputs that are spelt differently but mean the same have equal targets."""

    api_version: str
    plural: str
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        named = f" named {self.name}" if self.name else ""
        within = f" in {self.namespace}" if self.namespace else ""
        return f"{self.plural} ({self.api_version}){named}{within}"

    @property
    def is_kubelets(self) -> bool:
        return (self.api_version, self.plural) == ("v1", KUBELETS)


def target_of(spec: KubernetesInput) -> Target:
    group, slash, version = spec.api_version.rpartition("/")
    if slash and spec.group not in ("", group):
        raise InputError(f"group is {spec.group!r}, but apiVersion says {group!r}: remove one")
    group = group or spec.group
    if not all(_NAME.fullmatch(part) for part in (version, group or version)):
        raise InputError("apiVersion must be a version or group/version, such as apps/v1")
    api_version = f"{group}/{version}" if group else version
    target = Target(api_version, spec.resource.lower(), spec.resource_namespace, spec.resource_name)
    if not (target.is_kubelets or _NAME.fullmatch(target.plural)):
        raise InputError("resource must be a plural, such as pods")
    for name in filter(None, (target.namespace, target.name)):
        path_segment(name)
    return target
