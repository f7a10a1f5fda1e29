"""VfConfig, and how a claim's entries merge into one for each request. No I/O.

Whoever can create a claim writes these, so each text must have the form of what it names.
"""

import re
from collections.abc import Sequence

import msgspec

from nodesmith.devices.api.policy import API_VERSION, DRIVER
from nodesmith.devices.host.binding import DRIVER_NAME
from nodesmith.devices.plugin.claim import ConfigEntry, parent_request
from nodesmith.errors import InputError
from nodesmith.kube.meta import Json, Model, to_json
from nodesmith.kube.names import DNS_LABEL
from nodesmith.runtime.conditions import shorten

DEFAULT_DRIVER = "default"
INTERFACE = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,14}")

_TYPE = {"apiVersion": API_VERSION, "kind": "VfConfig"}
_OBJECT_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_FORMS = {
    "driver": (DRIVER_NAME, "a driver's name"),
    "ifName": (INTERFACE, "an interface's name: up to 15 letters, digits, '_', '.' and '-'"),
    "netAttachDefName": (_OBJECT_NAME, "an object's name"),
    "netAttachDefNamespace": (DNS_LABEL, "a namespace's name"),
}
_QUOTED = 64


class VfConfig(Model, forbid_unknown_fields=True):
    driver: str = ""
    if_name: str = ""
    net_attach_def_name: str = ""
    net_attach_def_namespace: str = ""
    add_vhost_mount: bool = False

    def parameters(self) -> Json:
        return _TYPE | to_json(self)


def merged_config(entries: Sequence[ConfigEntry], request: str) -> VfConfig:
    """Return the config of a result's request. Any entry of ours that is wrong raises."""
    fields: Json = {}
    # The sort is stable: the class's entries and then the claim's, each in their order.
    for number, entry in sorted(enumerate(entries), key=lambda each: each[1].source != "FromClass"):
        if entry.opaque is None or entry.opaque.driver != DRIVER:
            continue
        try:
            given = _read(entry.opaque.parameters)
        except (InputError, msgspec.ValidationError) as error:
            where = f"status.allocation.devices.config[{number}] ({entry.source})"
            raise InputError(f"the VfConfig in {where}: {error}") from None
        if not entry.requests or {request, parent_request(request)} & set(entry.requests):
            fields |= given
    return msgspec.convert(fields, VfConfig)


def _read(parameters: object) -> Json:
    """Return the fields that are not empty."""
    given = msgspec.convert(parameters, Json)
    for name, expected in _TYPE.items():
        if given.get(name) != expected:
            raise InputError(f"{name} must be {expected}")
    own = {name: value for name, value in given.items() if name not in _TYPE and value is not None}
    fields = to_json(msgspec.convert(own, VfConfig))
    for name, (form, meaning) in _FORMS.items():
        if name in fields and not form.fullmatch(fields[name]):
            raise InputError(f"{name} {shorten(fields[name], _QUOTED)!r} is not {meaning}")
    return fields
