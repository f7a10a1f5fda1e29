"""The device nodes through which a process reaches a function, as it is bound now."""

from dataclasses import dataclass
from pathlib import Path

from nodesmith.devices.discovery import files
from nodesmith.devices.host.binding import BindingError, bound_driver, function_path

_RDMA_CLASSES = {
    "infiniband_cm": ("ucm",),
    "infiniband_mad": ("issm", "umad"),
    "infiniband_verbs": ("uverbs",),
}
_RDMA_NODES = "/dev/infiniband"


@dataclass(frozen=True, slots=True)
class Access:
    driver: str
    iommu_group: str = ""
    # The group is one that vfio made up, on a host without an IOMMU.
    is_unprotected: bool = False
    rdma_devices: tuple[str, ...] = ()
    # The host's paths.
    rdma_nodes: tuple[str, ...] = ()


def read_access(root: Path, address: str) -> Access:
    function = function_path(root, address)
    if not function.exists():
        raise BindingError(f"the function {address} is gone")
    rdma_devices = tuple(files.names(f"{function}/infiniband"))
    return Access(
        driver=bound_driver(root, address),
        iommu_group=files.linked_name(f"{function}/iommu_group"),
        is_unprotected=files.text(f"{function}/iommu_group/name") == "vfio-noiommu",
        rdma_devices=rdma_devices,
        rdma_nodes=_rdma_nodes(root, function, rdma_devices) if rdma_devices else (),
    )


def _rdma_nodes(root: Path, function: Path, devices: tuple[str, ...]) -> tuple[str, ...]:
    names = []
    for kind, prefixes in _RDMA_CLASSES.items():
        # The function lists its own entries, which saves reading those of a thousand others.
        folder = function / kind if (function / kind).exists() else root / "sys/class" / kind
        names += [
            name
            for name in files.names(str(folder))
            if name.startswith(prefixes) and files.text(f"{folder}/{name}/ibdev") in devices
        ]
    paths = (f"{_RDMA_NODES}/{name}" for name in (*names, "rdma_cm"))
    return tuple(path for path in paths if (root / path.lstrip("/")).exists())
