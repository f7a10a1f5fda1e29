"""The `optimize` part of the settings."""

from typing import Annotated, Literal

from msgspec import Meta

from nodesmith.runtime.settings import Duration, Section, check_namespace

_Count = Annotated[int, Meta(ge=0)]


class PrometheusSettings(Section):
    url: str = ""
    token_file: str = ""
    ca_file: str = ""


class UsageSettings(Section):
    # `auto` is Prometheus if there is a URL, and else the kubelets.
    source: Literal["auto", "kubelet", "prometheus"] = "auto"
    interval: Duration = Duration(minutes=1)


class SizingSettings(Section):
    interval: Duration = Duration(minutes=10)
    # For workloads that no policy binds.
    minimum_history: Duration = Duration(days=1)
    # Regular expressions. Their workloads get recommendations at most.
    system_namespaces: tuple[str, ...] = ("kube-.*", "openshift-.*", "cattle.*")


class ConsolidationSettings(Section):
    mode: Literal["Automatic", "Manual", "Recommend", "Disabled"] = "Recommend"
    interval: Duration = Duration(minutes=10)
    cool_down: Duration = Duration(minutes=10)
    # For pools that do not state their own.
    min_pool_size: _Count = 1
    max_pool_size: _Count = 1000
    # Nodes with these roles are never freed.
    protected_roles: tuple[str, ...] = ("master", "control-plane")


class ActionSettings(Section):
    # For pods to become ready at their new size or place.
    timeout: Duration = Duration(minutes=10)
    lift_quotas: bool = True


class GitSettings(Section):
    enabled: bool = True
    commit_mode: Literal["direct", "request"] = "direct"
    secret_namespace: str = ""
    secret_name: str = ""
    username: str = ""
    email: str = ""


class OptimizeSettings(Section):
    namespace: str = "turbo"
    prometheus: PrometheusSettings = PrometheusSettings()
    usage: UsageSettings = UsageSettings()
    sizing: SizingSettings = SizingSettings()
    consolidation: ConsolidationSettings = ConsolidationSettings()
    actions: ActionSettings = ActionSettings()
    git: GitSettings = GitSettings()

    def __post_init__(self) -> None:
        check_namespace(self.namespace)
