"""The driver of `provider: Sandbox`. It is installed everywhere, so it reaches only loopback."""

import ipaddress
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import urlsplit

import aiohttp
import msgspec
from msgspec.structs import replace

from nodesmith.machines.driver import (
    Blueprint,
    Code,
    DriverError,
    Instance,
    ListedInstance,
    MachineRef,
)
from nodesmith.sandbox.cloud.wire import (
    CSI_DRIVER,
    ENDPOINT_KEY,
    TOKEN_KEY,
    Call,
    Failure,
    Operation,
)

_TIMEOUT = aiohttp.ClientTimeout(total=120)
_CHANGES = ("create", "initialize", "delete")

AnswerT = TypeVar("AnswerT")


class SandboxDriver:
    async def create(self, blueprint: Blueprint, machine: MachineRef, user_data: bytes) -> Instance:
        call = replace(
            _about(machine),
            owner=blueprint.owner,
            provider_spec=dict(blueprint.provider_spec),
            user_data=user_data,
        )
        return _decode(await _send(blueprint, "create", call), Instance)

    async def initialize(self, blueprint: Blueprint, machine: MachineRef) -> None:
        await _send(blueprint, "initialize", _about(machine))

    async def status(self, blueprint: Blueprint, machine: MachineRef) -> Instance:
        return _decode(await _send(blueprint, "status", _about(machine)), Instance)

    async def delete(self, blueprint: Blueprint, machine: MachineRef) -> None:
        await _send(blueprint, "delete", _about(machine))

    async def list(self, blueprint: Blueprint) -> Sequence[ListedInstance]:
        return _decode(await _send(blueprint, "list", Call()), list[ListedInstance])

    def volume_ids(self, volumes: Sequence[Mapping[str, Any]]) -> Sequence[str]:
        sources = (volume.get("csi") or {} for volume in volumes)
        return [csi["volumeHandle"] for csi in sources if csi.get("driver") == CSI_DRIVER]


def _about(machine: MachineRef) -> Call:
    return Call(machine_name=machine.name, uid=machine.uid, provider_id=machine.provider_id)


async def _send(blueprint: Blueprint, operation: Operation, call: Call) -> bytes:
    url = f"{loopback_origin(_text(blueprint, ENDPOINT_KEY))}/v1/{operation}"
    headers = {"Authorization": f"Bearer {_text(blueprint, TOKEN_KEY)}"}
    body = msgspec.json.encode(call)
    if operation in _CHANGES:
        blueprint.guard()
    try:
        # A driver is never closed, so each call has a connection of its own.
        async with aiohttp.request(
            "POST", url, data=body, headers=headers, allow_redirects=False, timeout=_TIMEOUT
        ) as response:
            answer = await response.read()
    except (aiohttp.ClientError, TimeoutError) as error:
        # Its text and its causes may quote the Secret.
        message = f"the sandbox's cloud does not answer ({type(error).__name__})"
        raise DriverError(Code.UNAVAILABLE, message) from None
    if response.status != HTTPStatus.OK:
        failure = _decode(answer, Failure)
        raise DriverError(failure.code, failure.message)
    return answer


def loopback_origin(endpoint: str) -> str:
    """Return the endpoint, rebuilt from what was checked. A name could resolve to anything."""
    try:
        parts = urlsplit(endpoint)
        address = ipaddress.IPv4Address(parts.hostname)
        origin = f"http://{address}:{parts.port}"
        if address.is_loopback and parts.port and endpoint.removesuffix("/") == origin:
            return origin
    except ValueError:
        pass
    message = f"the Secret's `{ENDPOINT_KEY}` must be on loopback, as in http://127.0.0.1:PORT"
    raise DriverError(Code.INVALID_ARGUMENT, message)


def _text(blueprint: Blueprint, key: str) -> str:
    text = blueprint.secret.get(key, b"").decode(errors="replace").strip()
    if not (text and text.isascii() and text.isprintable()):
        message = f"the Secret of class {blueprint.name} needs `{key}`, as one line of ASCII"
        raise DriverError(Code.INVALID_ARGUMENT, message)
    return text


def _decode(answer: bytes, kind: type[AnswerT]) -> AnswerT:
    try:
        return msgspec.json.decode(answer, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError):
        message = f"what answers at the Secret's `{ENDPOINT_KEY}` is not a sandbox's cloud"
        raise DriverError(Code.UNAVAILABLE, message) from None
