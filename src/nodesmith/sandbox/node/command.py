"""From a container's spec to the arguments and environment of a local process."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from nodesmith.sandbox.errors import ContainerError
from nodesmith.sandbox.node.api import Container, EnvVar, Pod

_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")
_PATH_ARGUMENT = re.compile(r"(--[^=]+=)?(/.*)", re.DOTALL)
_MAP_FIELD = re.compile(r"metadata\.(labels|annotations)\['(.*)'\]")
_HOST_ROOT = "--host-root"


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Replace each `$(NAME)`. As in Kubernetes, `$$` is `$` and an unknown name stays as it is."""
    return _REFERENCE.sub(
        lambda match: "$" if match[0] == "$$" else variables.get(match[1], match[0]), text
    )


def environment(pod: Pod, container: Container, pod_ip: str, host_ip: str) -> dict[str, str]:
    """Return the variables that the container's spec sets."""
    if container.env_from:
        raise ContainerError("simulated nodes do not support envFrom")
    variables: dict[str, str] = {}
    for variable in container.env:
        if variable.value_from:
            variables[variable.name] = _field(pod, variable, pod_ip, host_ip)
        else:
            variables[variable.name] = expand(variable.value, variables)
    return variables


def _field(pod: Pod, variable: EnvVar, pod_ip: str, host_ip: str) -> str:
    reference = variable.value_from.field_ref if variable.value_from else None
    if reference is None:
        raise ContainerError(f"env {variable.name}: simulated nodes support only fieldRef")
    if entry := _MAP_FIELD.fullmatch(reference.field_path):
        entries = pod.metadata.labels if entry[1] == "labels" else pod.metadata.annotations
        return entries.get(entry[2], "")
    fields = {
        "metadata.name": pod.name,
        "metadata.namespace": pod.metadata.namespace,
        "metadata.uid": pod.metadata.uid,
        "spec.nodeName": pod.spec.node_name,
        "spec.serviceAccountName": pod.spec.service_account_name,
        "status.hostIP": host_ip,
        "status.hostIPs": host_ip,
    }
    # The API server allows nothing else but the pod's addresses.
    return fields.get(reference.field_path, pod_ip)


def under(root: Path, path: str) -> Path:
    """Return where `path` is when `root` stands for `/`, above which `..` cannot climb."""
    return root / posixpath.normpath("/" + path.lstrip("/")).lstrip("/")


def arguments(container: Container, variables: Mapping[str, str], root: Path) -> list[str]:
    """Return what follows `nodesmith`, with each absolute path moved under `root`."""
    return [
        f"{path[1] or ''}{under(root, path[2])}"
        if (path := _PATH_ARGUMENT.fullmatch(word))
        else word
        for word in _words(container, variables)
    ]


def copy_arguments(container: Container, variables: Mapping[str, str], root: Path) -> list[str]:
    """Return what follows `cp`, to be run in the image's directory with its target under `root`."""
    words = _words(container, variables)
    if len(words) < 2 or any(word.startswith("-") for word in words):
        raise ContainerError("simulated nodes support only `cp SOURCE... TARGET`, with no option")
    *sources, target = words
    return ["--", *(str(under(Path(), source)) for source in sources), str(under(root, target))]


def _words(container: Container, variables: Mapping[str, str]) -> list[str]:
    return [expand(word, variables) for word in (*container.command[1:], *container.args)]


def check_host_root(args: Sequence[str], root: Path, node: Path) -> None:
    """Refuse an agent that, started in `root`, would take anything outside `node` for its host."""
    if "agent" not in args:
        return
    given = []
    for before, word, after in zip(["", *args], args, [*args[1:], "/"], strict=False):
        flag, equals, value = word.partition("=")
        if flag == _HOST_ROOT:
            # A flag that lacks its value would take this one for it, which leaves the default.
            is_swallowed = before.startswith("-") and "=" not in before
            given.append("/" if is_swallowed else value if equals else after)
    if not given or not all(is_inside(root / value, node) for value in given):
        raise ContainerError(
            f"refused: this agent could change the real machine. Give it {_HOST_ROOT}, "
            "before its other flags, with an absolute path in its container."
        )


def is_inside(path: Path, directory: Path) -> bool:
    """Whether `path`, with its links followed, is `directory` or lies in it."""
    return Path(posixpath.realpath(path)).is_relative_to(directory.resolve())
