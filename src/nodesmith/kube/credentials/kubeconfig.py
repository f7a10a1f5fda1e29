"""The kubeconfig format, and the merging of several files. Nothing here writes one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from nodesmith.errors import InputError
from nodesmith.kube.credentials.connection import InteractiveMode, read
from nodesmith.kube.errors import CredentialsError
from nodesmith.kube.manifests import parse_document

T = TypeVar("T")


class _Section(msgspec.Struct, frozen=True, rename="kebab"):
    def __repr__(self) -> str:
        # Most sections can hold a secret.
        return f"{type(self).__name__}(...)"


class Extension(_Section, frozen=True):
    name: str = ""
    extension: Any = None


class Cluster(_Section, frozen=True):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[Extension] | None = None


class Variable(_Section, frozen=True):
    name: str
    value: str = ""


class Exec(_Section, frozen=True, rename="camel"):
    api_version: str = ""
    command: str = ""
    args: list[str] | None = None
    env: list[Variable] | None = None
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: InteractiveMode = "IfAvailable"


class AuthProvider(_Section, frozen=True):
    name: str = ""
    config: dict[str, str] | None = None


class User(_Section, frozen=True):
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] | None = None
    as_user_extra: dict[str, list[str]] | None = None


class Context(_Section, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _NamedCluster(_Section, frozen=True):
    name: str = ""
    cluster: Cluster = Cluster()


class _NamedUser(_Section, frozen=True):
    name: str = ""
    user: User = User()


class _NamedContext(_Section, frozen=True):
    name: str = ""
    context: Context = Context()


class _File(_Section, frozen=True):
    current_context: str = ""
    clusters: list[_NamedCluster] | None = None
    users: list[_NamedUser] | None = None
    contexts: list[_NamedContext] | None = None


@dataclass(frozen=True)
class Entry(Generic[T]):
    """A section with the file that it came from, against which its paths are resolved."""

    section: T
    file: Path


@dataclass
class Kubeconfig:
    files: list[Path] = field(default_factory=list)
    current_context: str = ""
    clusters: dict[str, Entry[Cluster]] = field(default_factory=dict)
    users: dict[str, Entry[User]] = field(default_factory=dict)
    contexts: dict[str, Entry[Context]] = field(default_factory=dict)

    def __str__(self) -> str:
        return "kubeconfig " + ":".join(map(str, self.files))

    def find(self, entries: Mapping[str, Entry[T]], kind: str, name: str) -> Entry[T]:
        if name not in entries:
            cure = f"choose one of: {', '.join(sorted(entries))}" if entries else "add it"
            raise CredentialsError(f"{self} has no {kind} {name!r}; {cure}")
        return entries[name]


def read_kubeconfig(files: Iterable[Path]) -> Kubeconfig:
    """Merge the files as kubectl does: the first to set a value or to use a name wins."""
    merged = Kubeconfig()
    for file in files:
        found = _decode(file)
        merged.files.append(file)
        merged.current_context = merged.current_context or found.current_context
        _add(merged.clusters, file, "clusters", [(c.name, c.cluster) for c in found.clusters or ()])
        _add(merged.users, file, "users", [(u.name, u.user) for u in found.users or ()])
        _add(merged.contexts, file, "contexts", [(c.name, c.context) for c in found.contexts or ()])
    return merged


def _decode(file: Path) -> _File:
    content = read(file, "kubeconfig")
    try:
        document = parse_document(content, str(file))
        return _File() if document is None else document.decode(_File)
    except InputError as error:
        raise CredentialsError(f"the kubeconfig needs correcting: {error}") from None


def _add(entries: dict[str, Entry[T]], file: Path, kind: str, named: list[tuple[str, T]]) -> None:
    seen = set()
    for name, section in named:
        if name in seen:
            raise CredentialsError(f"kubeconfig {file} has two {kind} named {name!r}; remove one")
        seen.add(name)
        entries.setdefault(name, Entry(section, file))
