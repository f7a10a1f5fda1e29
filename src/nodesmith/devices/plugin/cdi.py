"""What a container gets, in the Container Device Interface's terms. No I/O."""

import re
from collections.abc import Iterable, Mapping, Sequence

from nodesmith.devices.api.policy import DRIVER
from nodesmith.devices.host.access import Access
from nodesmith.devices.host.binding import VFIO
from nodesmith.devices.plugin.record import ClaimRecord, DeviceNode, Edits, Grant
from nodesmith.errors import NodesmithError
from nodesmith.kube.meta import Json, to_json

KIND = f"{DRIVER}/vf"
FILE_NAME = re.compile(rf"{re.escape(DRIVER)}-vf_(?P<uid>[A-Za-z0-9-]+)\.yaml")

_VERSION = "0.5.0"
_PREFIX = "SRIOVNETWORK_"
_VHOST_NODES = ("/dev/vhost-net", "/dev/net/tun")
_RDMA_VARIABLES = {"uverbs": "UVERB", "umad": "UMAD", "issm": "ISSM", "rdma_cm": "CM"}


def file_name(uid: str) -> str:
    """Return the name of a claim's or a pod's file."""
    return f"{DRIVER}-vf_{uid}.yaml"


def device_ids(record: ClaimRecord, grant: Grant) -> list[str]:
    return [f"{KIND}={record.uid}-{grant.device.name}", f"{KIND}={record.pod_uid}"]


def edits_of(grant: Grant, access: Access) -> Edits:
    own = grant.device.name.replace("-", "_")
    env = {f"VF_DEVICE_{own}": grant.address}
    # From the container's path to the host's.
    nodes: dict[str, str] = {}
    if grant.config.net_attach_def_name:
        env["NET_ATTACH_DEF_NAME"] = grant.config.net_attach_def_name
    if access.driver == VFIO:
        if not access.iommu_group:
            raise NodesmithError(f"{grant.address} has no IOMMU group: turn the node's IOMMU on")
        group = env[f"{own}_VFIO_DEVICE"] = f"/dev/vfio/{access.iommu_group}"
        nodes[group] = f"/dev/vfio/noiommu-{access.iommu_group}" if access.is_unprotected else group
        nodes["/dev/vfio/vfio"] = "/dev/vfio/vfio"
    elif access.rdma_devices or _was_rdma_capable(grant, access):
        env |= {f"{own}_RDMA_{name}": value for name, value in _rdma(grant.address, access).items()}
        nodes |= {path: path for path in access.rdma_nodes}
    if grant.config.add_vhost_mount:
        nodes |= {path: path for path in _VHOST_NODES}
    return Edits(
        env=tuple(f"{_PREFIX}{name}={value}" for name, value in env.items()),
        device_nodes=tuple(DeviceNode(path=a, host_path=b, type="c") for a, b in nodes.items()),
    )


def claim_spec(record: ClaimRecord, mounts: Mapping[str, Json]) -> Json:
    """`mounts` has, by address, a further mount for a device's containers."""
    devices = {}
    for grant in record.grants:
        edits = to_json(grant.edits or Edits())
        if grant.address in mounts:
            edits["mounts"] = [mounts[grant.address]]
        devices[f"{record.uid}-{grant.device.name}"] = edits
    return _spec(devices)


def pod_spec(pod_uid: str, records: Iterable[ClaimRecord]) -> Json:
    addresses = sorted(grant.address for record in records for grant in record.grants)
    return _spec({pod_uid: {"env": [f"{_PREFIX}PCI_ADDRESSES={','.join(addresses)}"]}})


def devices_named(uid: str, text: str) -> Sequence[str]:
    """Return the devices in a claim's file, whether this agent wrote it or dra-driver-sriov."""
    return re.findall(rf"{re.escape(uid)}-([0-9a-f]+-[0-9a-f]{{2}}-[0-9a-f]{{2}}-[0-7])", text)


def _spec(devices: Mapping[str, Json]) -> Json:
    listed = [{"name": name, "containerEdits": edits} for name, edits in devices.items()]
    return {"cdiVersion": _VERSION, "kind": KIND, "devices": listed}


def _was_rdma_capable(grant: Grant, access: Access) -> bool:
    found = grant.device.found
    own = found.vfs[0] if grant.device.parent else found
    # Another driver, such as uio_pci_generic, is not expected to offer RDMA.
    return own.rdma_capable and own.driver == access.driver


def _rdma(address: str, access: Access) -> dict[str, str]:
    if len(access.rdma_devices) != 1:
        raise NodesmithError(f"{address} has {len(access.rdma_devices)} RDMA devices, not one")
    if not access.rdma_nodes:
        raise NodesmithError(f"{address} has no node in /dev/infiniband: load ib_uverbs")
    return {"DEVICE": access.rdma_devices[0]} | {
        name: path
        for path in access.rdma_nodes
        for prefix, name in _RDMA_VARIABLES.items()
        if path.rpartition("/")[2].startswith(prefix)
    }
