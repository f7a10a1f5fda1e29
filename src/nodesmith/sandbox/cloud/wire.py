"""What the simulated cloud and its driver say to each other: a POST to `/v1/OPERATION`."""

from typing import Literal

import msgspec

from nodesmith.kube.meta import Json, Labels, Model
from nodesmith.machines.driver import Code, DriverError
from nodesmith.sandbox.standins.hardware import Nic, check_apart

PROVIDER = "Sandbox"
CSI_DRIVER = "disk.sandbox.nodesmith.dev"

# Keys of the class's Secret.
ENDPOINT_KEY = "endpoint"
TOKEN_KEY = "token"

Operation = Literal["create", "initialize", "status", "delete", "list"]


class ProviderSpec(Model, forbid_unknown_fields=True):
    # By default the machine's.
    node_name: str = ""
    node_labels: Labels = {}
    # The VM boots only once `initialize` has been called.
    needs_initialize: bool = False
    never_joins: bool = False
    nics: tuple[Nic, ...] = ()

    def __post_init__(self) -> None:
        check_apart(self.nics)


class Call(Model):
    machine_name: str = ""
    uid: str = ""
    provider_id: str = ""
    owner: str = ""
    provider_spec: Json = {}
    user_data: bytes = b""


class Failure(Model):
    code: Code
    message: str


def read_provider_spec(fields: Json) -> ProviderSpec:
    try:
        return msgspec.convert(fields, ProviderSpec)
    except msgspec.ValidationError as error:
        known = ", ".join(ProviderSpec.__struct_encode_fields__)
        message = f"providerSpec: {error}; the sandbox's fields are {known}"
        raise DriverError(Code.INVALID_ARGUMENT, message) from None
