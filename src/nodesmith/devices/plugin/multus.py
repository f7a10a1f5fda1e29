"""The device-info file, from which Multus fills a pod's network status. No I/O."""

from nodesmith.devices.device import Device
from nodesmith.devices.plugin.record import Grant
from nodesmith.kube.meta import Json

FOLDER = "/var/run/k8s.cni.cncf.io/devinfo/dp"
_ATTRIBUTES = ("k8s.cni.cncf.io/resourceName", "k8s.cni.cncf.io/deviceID")


def device_info_name(device: Device) -> str:
    """Return the file's name, or "" if Multus cannot pair this device with a network."""
    found = [device.attributes.get(name) for name in _ATTRIBUTES]
    parts = [attribute.string for attribute in found if attribute and attribute.string]
    if len(parts) < len(_ATTRIBUTES):
        return ""
    return "-".join([*parts, "device.json"]).replace("/", "-")


def device_info(grant: Grant) -> Json:
    pci = {"pci-address": grant.address}
    if grant.rdma_devices:
        pci["rdma-device"] = ",".join(grant.rdma_devices)
    return {"type": "pci", "version": "1.1.0", "pci": pci}
