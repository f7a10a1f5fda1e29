"""What no file shows, and only the running kernel can say: devlink, and IPv4 addresses."""

import ipaddress
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from nodesmith.devices.discovery import netlink

# From linux/genetlink.h, linux/devlink.h, linux/rtnetlink.h and linux/if_addr.h.
_CONTROL, _GET_FAMILY, _FAMILY_ID, _FAMILY_NAME = 16, 3, 1, 2
_GET_PORT, _GET_ESWITCH = 5, 29
_BUS, _DEVICE, _NETDEV, _ESWITCH_MODE, _FLAVOUR = 1, 2, 7, 25, 77
_PHYSICAL, _SWITCHDEV = 0, 1
_GET_ADDRESS, _ADDRESS_HEADER_SIZE, _LOCAL, _LABEL = 22, 8, 2, 3

_Attributes = Mapping[int, bytes]


class Kernel:
    """Good for one scan. It asks nothing unless `root` belongs to the kernel that we run on."""

    def __init__(self, root: Path) -> None:
        try:
            self._is_ours = (root / "proc/self/ns/net").samefile("/proc/self/ns/net")
        except OSError:
            self._is_ours = False

    def uplink(self, address: str) -> str:
        """Return the interface of a function's physical port, if devlink knows it."""
        return self._uplinks.get(address, "")

    def is_switchdev(self, address: str) -> bool:
        answers = self._devlink(_GET_ESWITCH, {_BUS: b"pci\0", _DEVICE: f"{address}\0".encode()})
        return any(_integer(answer, _ESWITCH_MODE) == _SWITCHDEV for answer in answers)

    def addressed(self) -> set[str]:
        """Return the interfaces with an IPv4 address other than link-local, or raise OSError."""
        if not self._is_ours:
            return set()
        header = bytes([socket.AF_INET]).ljust(_ADDRESS_HEADER_SIZE, b"\0")
        answers = netlink.ask(netlink.ROUTE, _GET_ADDRESS, header, dump=True)
        found = [netlink.unpack_attributes(each[_ADDRESS_HEADER_SIZE:]) for each in answers]
        return {
            _text(entry, _LABEL)
            for entry in found
            if _LOCAL in entry and not ipaddress.ip_address(entry[_LOCAL]).is_link_local
        }

    @cached_property
    def _uplinks(self) -> dict[str, str]:
        return {
            _text(port, _DEVICE): _text(port, _NETDEV)
            for port in reversed(self._devlink(_GET_PORT))
            if _text(port, _BUS) == "pci" and _integer(port, _FLAVOUR) == _PHYSICAL
        }

    @cached_property
    def _devlink_family(self) -> int | None:
        # All are listed, since to ask for one by name makes the kernel look for a module.
        families = _generic(_CONTROL, _GET_FAMILY)
        ids = (_integer(f, _FAMILY_ID) for f in families if _text(f, _FAMILY_NAME) == "devlink")
        return next(ids, None)

    def _devlink(self, command: int, about: _Attributes | None = None) -> list[_Attributes]:
        # Many drivers have no devlink, so a failure is no news.
        with suppress(OSError):
            if self._is_ours and self._devlink_family:
                return _generic(self._devlink_family, command, about)
        return []


def _generic(family: int, command: int, about: _Attributes | None = None) -> list[_Attributes]:
    """Ask about one thing, or about all."""
    header = bytes([command, 1, 0, 0])
    request = header + netlink.pack_attributes(about or {})
    answers = netlink.ask(netlink.GENERIC, family, request, dump=about is None)
    return [netlink.unpack_attributes(answer[len(header) :]) for answer in answers]


def _text(attributes: _Attributes, kind: int) -> str:
    return netlink.as_text(attributes.get(kind, b""))


def _integer(attributes: _Attributes, kind: int) -> int | None:
    return int.from_bytes(attributes[kind], sys.byteorder) if kind in attributes else None
