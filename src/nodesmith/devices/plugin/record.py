"""What the checkpoint holds of a claim. These Structs are its stored format."""

from enum import StrEnum

from msgspec.structs import replace

from nodesmith.devices.device import Device
from nodesmith.devices.plugin.config import VfConfig
from nodesmith.kube.meta import Json, Key, Model


class State(StrEnum):
    # The kubelet has never been told that it is ready, so it can be undone.
    PREPARING = "preparing"
    # A container may have it.
    PREPARED = "prepared"
    RELEASING = "releasing"
    # The checkpoint was lost, and other evidence says that a container may have it.
    PRESUMED = "presumed"


class DeviceNode(Model):
    path: str
    host_path: str
    type: str


class Edits(Model):
    """What CDI adds to a container."""

    env: tuple[str, ...] = ()
    device_nodes: tuple[DeviceNode, ...] = ()


class Sandbox(Model):
    """From before a CNI ADD until after its DEL."""

    id: str
    netns: str
    cni_config: Json | None = None
    cni_result: Json | None = None


class Grant(Model):
    """One device of a claim."""

    request: str
    device: Device
    config: VfConfig = VfConfig()
    # Empty if it had none, or if that is not known.
    original_driver: str = ""
    # Both are empty unless the agent attaches it.
    interface: str = ""
    nad_config: str = ""
    # For Multus: the name of its device-info file.
    device_info: str = ""
    # These two are known once it is on its driver.
    edits: Edits | None = None
    rdma_devices: tuple[str, ...] = ()
    sandbox: Sandbox | None = None

    @property
    def address(self) -> str:
        return self.device.address


class ClaimRecord(Model):
    uid: str
    state: State
    grants: tuple[Grant, ...]
    # A presumed claim that the API no longer has lacks the rest.
    name: str = ""
    namespace: str = ""
    pod_uid: str = ""
    pod_name: str = ""
    # The pod's name for it, if it came from a template.
    pod_claim_name: str = ""
    # The boot in which it was last prepared. Empty if the host does not say.
    boot_id: str = ""
    # Of its metadata files. 0 if it has none.
    generation: int = 0

    @property
    def key(self) -> Key:
        return Key(self.name, self.namespace)

    @property
    def title(self) -> str:
        return f"claim {self.key}" if self.name else f"the claim with UID {self.uid}"

    def predates(self, boot_id: str) -> bool:
        """Whether the node has certainly restarted since, so that no container has it."""
        return bool(self.boot_id and boot_id) and self.boot_id != boot_id

    def with_grant(self, grant: Grant) -> "ClaimRecord":
        grants = tuple(grant if old.address == grant.address else old for old in self.grants)
        return replace(self, grants=grants)
