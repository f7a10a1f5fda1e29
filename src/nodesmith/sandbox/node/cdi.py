"""The Container Device Interface as a runtime reads it: from device ids to a container's edits."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from nodesmith.kube.meta import Labels, Model
from nodesmith.sandbox.errors import ContainerError
from nodesmith.sandbox.node.command import under

_DIRECTORIES = ("etc/cdi", "var/run/cdi")
# The first that allows `hostPath`, and a name that begins with a digit, is 0.5.0.
_VERSIONS = ("0.5.0", "0.6.0", "0.7.0", "0.8.0", "1.0.0")


class _DeviceNode(Model, forbid_unknown_fields=True):
    path: str
    host_path: str = ""
    type: str = ""
    permissions: str = ""


class _Mount(Model, forbid_unknown_fields=True):
    host_path: str
    container_path: str
    type: str = ""
    options: tuple[str, ...] = ()


class _Edits(Model, forbid_unknown_fields=True):
    env: tuple[str, ...] = ()
    device_nodes: tuple[_DeviceNode, ...] = ()
    mounts: tuple[_Mount, ...] = ()


class _Device(Model, forbid_unknown_fields=True):
    name: str
    container_edits: _Edits
    annotations: Labels = {}


class _Spec(Model, forbid_unknown_fields=True):
    cdi_version: str
    kind: str
    devices: tuple[_Device, ...]
    annotations: Labels = {}


@dataclass
class Injected:
    """What a container gets. Nodes and mounts map its own paths to the host's."""

    environment: dict[str, str] = field(default_factory=dict)
    device_nodes: dict[str, str] = field(default_factory=dict)
    mounts: dict[str, str] = field(default_factory=dict)


def resolve(host: Path, ids: Iterable[str]) -> Injected:
    """Raises ContainerError unless each id is defined once, and the host has what it names."""
    known, unreadable = _read_specs(host)
    injected = Injected()
    for name in ids:
        if len(known[name]) != 1:
            why = f"it is defined {len(known[name])} times"
            raise ContainerError("; ".join([f"unresolvable CDI device {name}: {why}", *unreadable]))
        [edits] = known[name]
        injected.environment |= dict(variable.partition("=")[::2] for variable in edits.env)
        injected.device_nodes |= {n.path: n.host_path or n.path for n in edits.device_nodes}
        injected.mounts |= {mount.container_path: mount.host_path for mount in edits.mounts}
    for path in (*injected.device_nodes.values(), *injected.mounts.values()):
        if not under(host, path).exists():
            raise ContainerError(f"a CDI device needs {path}, which the host does not have")
    return injected


def _read_specs(host: Path) -> tuple[dict[str, list[_Edits]], list[str]]:
    known, unreadable = defaultdict(list), []
    files = (file for directory in _DIRECTORIES for file in sorted(host.glob(f"{directory}/*")))
    for file in files:
        if file.suffix not in (".yaml", ".json"):
            continue
        try:
            spec = msgspec.yaml.decode(file.read_bytes(), type=_Spec)
        except (OSError, msgspec.DecodeError) as error:
            unreadable.append(f"{file.name}: {error}")
            continue
        if spec.cdi_version not in _VERSIONS:
            unreadable.append(f"{file.name}: simulated nodes read CDI {', '.join(_VERSIONS)}")
            continue
        for device in spec.devices:
            known[f"{spec.kind}={device.name}"].append(device.container_edits)
    return known, unreadable
