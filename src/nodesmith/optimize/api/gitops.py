"""GitOps, and the part of Argo CD's Application that says where a workload comes from."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta, field

from nodesmith.kube.crd import Definition
from nodesmith.kube.meta import Json, Model, Object, Resource

CommitMode = Literal["direct", "request"]


class GitCredentials(Model):
    """Who commits, and the Secret whose key `token` lets them."""

    email: str
    username: str
    secret_name: str
    secret_namespace: Annotated[str, Meta(description="One that the settings allow.")]


class GitOpsRule(Model):
    commit_mode: CommitMode
    selector: Annotated[str, Meta(description="A regular expression for Applications' names.")] = ""
    whitelist: Annotated[tuple[str, ...], Meta(description="Applications' names.")] = ()
    credentials: GitCredentials | None = None


class GitOpsSpec(Model):
    config: Annotated[
        tuple[GitOpsRule, ...], Meta(min_length=1, description="The first that matches counts.")
    ]


class GitOps(Object):
    """How changes to the workloads of its namespace reach Git."""

    resource: ClassVar = Resource(
        "gitops.turbonomic.io/v1alpha1", "GitOps", "gitops", namespaced=True
    )
    spec: GitOpsSpec | None = None
    status: Json = {}


class Directory(Model):
    recurse: bool = False
    include: str = ""
    exclude: str = ""


class Source(Model):
    repo_url: str = field(default="", name="repoURL")
    path: str = ""
    target_revision: str = ""
    directory: Directory = Directory()
    chart: str = ""
    helm: Model | None = None
    kustomize: Model | None = None
    plugin: Model | None = None


class Destination(Model):
    server: str = ""
    name: str = ""
    namespace: str = ""


class ApplicationSpec(Model):
    source: Source | None = None
    sources: tuple[Source, ...] = ()
    destination: Destination = Destination()


class ManagedResource(Model):
    group: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""


class ApplicationStatus(Model):
    resources: tuple[ManagedResource, ...] = ()
    source_type: str = ""
    source_types: tuple[str, ...] = ()


class Application(Object):
    resource: ClassVar = Resource(
        "argoproj.io/v1alpha1", "Application", "applications", namespaced=True
    )
    spec: ApplicationSpec = ApplicationSpec()
    status: ApplicationStatus = ApplicationStatus()


DEFINITIONS = (Definition(GitOps),)
