"""Whether the host itself uses an interface, so that giving it to a pod would cut the host off."""

import ipaddress
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from nodesmith.devices.discovery import files
from nodesmith.devices.discovery.kernel import Kernel

MAX_DEPTH = 16
_BYTE_STEP = -1 if sys.byteorder == "little" else 1
_UPPER = "upper_"
_SWITCHES = frozenset(("bridge", "openvswitch"))


class Guard:
    """Good for one scan. It is given interfaces as their directories in sysfs."""

    def __init__(self, root: Path, kernel: Kernel) -> None:
        self._interfaces = f"{root}/sys/class/net"
        self._default_routes: dict[str, str] = {}
        self._addresses: dict[str, str] = {}
        self._doubt = ""
        tables = root / "proc/net"
        for note, names in (
            (self._default_routes, _ipv4_routes(tables, default=True)),
            (self._default_routes, _ipv6_default_routes(tables)),
            # No file gives an IPv4 address with its interface, but its subnet has a route.
            (self._addresses, _ipv4_routes(tables, default=False)),
            (self._addresses, _ipv6_addresses(tables)),
            (self._addresses, _ipv4_addresses(kernel)),
        ):
            try:
                note.update((stem, name) for name in names for stem in _stems(name))
            except (OSError, ValueError) as error:
                self._doubt = unchecked(error)

    def objection(self, interfaces: Sequence[str], *, whole: bool) -> str:
        """Say why a function with these interfaces must stay with the host, if it must.

        A VF is spared the tests of addresses and of doubt: a host that runs DHCP on every new
        interface would otherwise offer none.
        """
        stack: list[str] = []
        doubt = self._doubt if interfaces else ""
        try:
            for name, switch in self._stack(interfaces):
                if switch:
                    return files.printable(f"it is a port of the host's bridge {name}")
                if routed := self._default_routes.get(name):
                    return files.printable(f"the host's default route is on {routed}")
                stack.append(name)
        except (OSError, ValueError) as error:
            doubt = unchecked(error)
        if not whole:
            return ""
        for name in stack:
            if addressed := self._addresses.get(name):
                return files.printable(f"the host has an address or a route on {addressed}")
        return doubt

    def _stack(self, directories: Sequence[str]) -> Iterator[tuple[str, bool]]:
        """Yield these interfaces and all that is built on them, and whether each is a switch."""
        for depth in range(MAX_DEPTH + 1):
            above: set[str] = set()
            for directory in directories:
                name, entries = directory.rpartition("/")[2], files.names(directory)
                yield (
                    name,
                    depth > 0 and (name == "ovs-system" or not _SWITCHES.isdisjoint(entries)),
                )
                # A VLAN or a macvlan has no master, and need not be named after its parent.
                above.update(e.removeprefix(_UPPER) for e in entries if e.startswith(_UPPER))
                if "master" in entries:
                    above.add(files.linked_name(f"{directory}/master"))
            directories = [f"{self._interfaces}/{name}" for name in sorted(above) if name]
            if not directories:
                return
        raise ValueError(f"it has more than {MAX_DEPTH} masters above it")


def unchecked(error: Exception) -> str:
    return files.printable(f"cannot tell whether the host uses it: {error}")


def _stems(name: str) -> Iterable[str]:
    """What is on `eth0.7` or `eth0:1` is on `eth0` too."""
    return [name, *(name[: mark.start()] for mark in re.finditer("[.:]", name))]


def _rows(table: Path) -> list[list[str]]:
    return [line.split() for line in files.text(str(table)).splitlines() if line.strip()]


def _ipv4_routes(tables: Path, *, default: bool) -> Iterator[str]:
    for name, destination, _, _, _, _, _, mask, *_ in _rows(tables / "route"):
        if destination != "Destination":
            # The kernel prints these as numbers, in the machine's own byte order.
            start = ipaddress.IPv4Address(bytes.fromhex(destination)[::_BYTE_STEP])
            is_default = start.is_unspecified and not int(mask, 16)
            if is_default == default and not start.is_link_local:
                yield name


def _ipv6_default_routes(tables: Path) -> Iterator[str]:
    for _, prefix_length, *_, name in _rows(tables / "ipv6_route"):
        if not int(prefix_length, 16):
            yield name


def _ipv6_addresses(tables: Path) -> Iterator[str]:
    for address, *_, name in _rows(tables / "if_inet6"):
        if not ipaddress.IPv6Address(bytes.fromhex(address)).is_link_local:
            yield name


def _ipv4_addresses(kernel: Kernel) -> Iterator[str]:
    """These include the ones with no route in the main table, as a /32 or in a VRF."""
    yield from sorted(kernel.addressed())
