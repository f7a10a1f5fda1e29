"""The agent's flags. Every path but the first is the host's, and is looked for under that one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nodesmith.devices.settings import INTERFACE_PREFIX
from nodesmith.runtime.settings import check_namespace

Mode = Literal["STANDALONE", "MULTUS"]


@dataclass(frozen=True, slots=True)
class AgentOptions:
    node_name: str
    host_root: Path
    namespace: str = "dra-driver-sriov"
    # Where SriovNetworkNodePolicies count, if not in `namespace`.
    vf_policy_namespace: str = ""
    mode: Mode = "STANDALONE"
    interface_prefix: str = "vfnet"
    cdi_root: str = "/var/run/cdi"
    registrar_directory: str = "/var/lib/kubelet/plugins_registry"
    plugins_directory: str = "/var/lib/kubelet/plugins"
    cni_directory: str = "/opt/cni/bin"
    nri_socket: str = "/var/run/nri/nri.sock"
    nri_plugin_name: str = "dra-driver-sriov"
    nri_plugin_index: str = "42"
    # Below 0 is off.
    health_port: int = -1
    device_metadata: bool = False

    def problems(self) -> Iterator[str]:
        """Say what is wrong with the flags, before any of them is acted on."""
        if not re.fullmatch(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?", self.node_name):
            yield f"{self.node_name!r} cannot be a node's name"
        if not (self.host_root / "sys").is_dir():
            yield f"{self.host_root} is not a host's root: it has no sys"
        try:
            check_namespace(self.namespace)
            check_namespace(self.vf_policy_namespace or self.namespace)
        except ValueError as error:
            yield str(error)
        if not re.match(INTERFACE_PREFIX, self.interface_prefix):
            yield f"{self.interface_prefix!r} is no prefix for interfaces: use 1 to 12 letters"
        paths = (self.cdi_root, self.registrar_directory, self.plugins_directory)
        for path in (*paths, self.cni_directory, self.nri_socket):
            if not path.startswith("/") or ".." in path.split("/"):
                yield f"{path!r} is not a path of the host's: start it with '/', and use no '..'"
        if not re.fullmatch("[0-9]{2}", self.nri_plugin_index):
            yield f"the NRI plugin's index is two digits, not {self.nri_plugin_index!r}"
        if not self.nri_plugin_name:
            yield "the NRI plugin needs a name"
        if self.health_port > 65535:
            yield f"{self.health_port} is not a port"
