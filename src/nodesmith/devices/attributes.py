"""A device's attributes: those that discovery gives it, and its policy's. No I/O.

One attribute that breaks the API's limits would have its whole ResourceSlice refused.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice

from nodesmith.devices.api.node import Function, VirtualFunction
from nodesmith.devices.api.policy import DRIVER, Attribute, DeviceAttributes

Attributes = Mapping[str, Attribute]

MAX_ATTRIBUTES = 32
MAX_VALUE_BYTES = 64

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,31}")
_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_DOMAIN = re.compile(rf"(?=.{{1,63}}\Z){_LABEL}(\.{_LABEL})*", re.IGNORECASE | re.ASCII)
_NUMBER = r"(0|[1-9][0-9]*)"
_STAGE = rf"({_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_BUILD = r"[0-9A-Za-z-]+"
_VERSION = re.compile(
    rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(-{_STAGE}(\.{_STAGE})*)?(\+{_BUILD}(\.{_BUILD})*)?"
)


@lru_cache(maxsize=1024)
def full_name(name: str) -> str:
    return name if "/" in name else f"{DRIVER}/{name}"


def discovered(function: Function, vf: VirtualFunction | None = None) -> dict[str, Attribute]:
    """Return the reserved attributes of a whole function, or of one of its VFs."""
    own = vf or function
    values: dict[str, str | int] = {
        "interfaceType": "VirtualFunction" if vf else "Regular",
        "pciAddress": own.address,
        "k8s.cni.cncf.io/deviceID": own.address,
        "resource.kubernetes.io/pciBusID": own.address,
        "deviceID": own.device_id,
        "rdmaCapable": own.rdma_capable,
        "vendor": function.vendor,
        "linkType": function.link_type,
        "dra.net/numaNode": function.numa_node,
    }
    # An empty one would make unrelated devices look aligned.
    if function.pcie_root:
        values["resource.kubernetes.io/pcieRoot"] = function.pcie_root
    if vf:
        values |= {
            "PFName": function.interface,
            "pfPciAddress": function.address,
            "pfDeviceID": function.device_id,
            "EswitchMode": function.eswitch_mode,
            "vfID": vf.id,
        }
    return {full_name(name): _attribute(value) for name, value in values.items()}


# A thousand VFs share most of their values.
@lru_cache(maxsize=256, typed=True)
def _attribute(value: str | int) -> Attribute:
    if isinstance(value, str):
        return Attribute(string=value)
    return Attribute(boolean=value) if isinstance(value, bool) else Attribute(integer=value)


RESERVED = frozenset(
    discovered(Function(address="", pcie_root="any"), VirtualFunction(id=0, address=""))
)
ROOM_OF_A_VF = MAX_ATTRIBUTES - len(RESERVED)


def merged(sources: Iterable[DeviceAttributes]) -> dict[str, Attribute]:
    """Return what can be published of these, in order. The last source by name wins a key."""
    attributes: dict[str, Attribute] = {}
    for source in sorted(sources, key=lambda each: each.name):
        given = source.spec.attributes
        flawed = dict(flaws(given))
        attributes |= {full_name(name): given[name] for name in given if name not in flawed}
    return dict(sorted(attributes.items()))


def combined(reserved: Attributes, extra: Attributes) -> dict[str, Attribute]:
    """Add as many of `extra`, from its start, as there is room for."""
    return {**reserved, **dict(islice(extra.items(), MAX_ATTRIBUTES - len(reserved)))}


def flaws(attributes: Attributes) -> Iterator[tuple[str, str]]:
    """Yield each name that cannot be published, with the reason."""
    for name, value in sorted(attributes.items()):
        if name != full_name(name) and full_name(name) in attributes:
            yield name, f"it is also given as {full_name(name)}"
        elif flaw := _flaw_of_name(name) or _flaw_of_value(value):
            yield name, flaw


def _flaw_of_name(name: str) -> str:
    domain, _, identifier = full_name(name).rpartition("/")
    if full_name(name) in RESERVED:
        return "the driver sets this one itself"
    if not _DOMAIN.fullmatch(domain):
        return "before '/' goes a DNS name of up to 63 characters"
    if not _IDENTIFIER.fullmatch(identifier):
        return "a name is up to 32 letters, digits and '_', and starts with no digit"
    return ""


def _flaw_of_value(value: Attribute) -> str:
    if {value.strings, value.ints, value.bools, value.versions} != {None}:
        return "a list cannot be published"
    scalars = (value.string, value.integer, value.boolean, value.version)
    if sum(each is not None for each in scalars) != 1:
        return "give exactly one of string, int, bool and version"
    if len((value.string or value.version or "").encode()) > MAX_VALUE_BYTES:
        return f"a value is at most {MAX_VALUE_BYTES} bytes long"
    if value.integer is not None and not -(2**63) <= value.integer < 2**63:
        return "an int has at most 64 bits"
    if value.version is not None and not _VERSION.fullmatch(value.version):
        return "a version is like 1.2.3 or 1.2.3-rc.1"
    return ""
