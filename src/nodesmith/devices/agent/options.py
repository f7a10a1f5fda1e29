"""The agent's flags. Every path but the first is the host's, and is looked for under that one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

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
