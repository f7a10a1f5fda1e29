"""Netlink, against a socket of the test's own that answers as Linux does."""

import errno
import socket
import struct

import pytest

from nodesmith.devices.discovery import netlink, scan
from nodesmith.sandbox.standins.nics import Nic, add_nic, function_at
from nodesmith.sandbox.standins.sysfs import show

NIC = Nic(vfs=1)
DEVLINK = 25
DONE = struct.pack("=IHHIIi", 20, 3, 2, 1, 0, 0)


def attribute(kind, value):
    value = value.encode() + b"\0" if isinstance(value, str) else value
    return struct.pack("=HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def message(kind, header_size, *attributes):
    body = bytes(header_size) + b"".join(attribute(*each) for each in attributes)
    return struct.pack("=IHHII", 16 + len(body), kind, 0, 1, 0) + body


def short(number):
    return struct.pack("=H", number)


def failure(code):
    return struct.pack("=IHHIIi", 36, 2, 0, 1, 0, -code) + bytes(16)


def port(interface, flavour):
    return message(DEVLINK, 4, (1, "pci"), (2, NIC.address), (7, interface), (77, short(flavour)))


def address(label, text):
    return message(20, 8, (2, socket.inet_aton(text)), (3, label))


class Linux:
    """By a request's type and first byte, the datagrams of its answer."""

    def __init__(self):
        self.requests = []
        families = [
            message(16, 4, (1, short(n)), (2, name))
            for n, name in [(16, "nlctrl"), (25, "devlink")]
        ]
        self.answers = {
            (16, 3): [b"".join(families), DONE],
            (DEVLINK, 5): [port("a-representor", 4), port(NIC.interface, 0) + DONE],
            (DEVLINK, 29): [message(DEVLINK, 4, (25, short(1)))],
            (22, socket.AF_INET): [address("lo", "127.0.0.1") + DONE],
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        assert self.waiting == []

    def send(self, request):
        length, kind = struct.unpack_from("=IH", request)
        assert length == len(request)
        self.requests.append(request)
        self.waiting = list(self.answers[kind, request[16]])

    def recv(self, _):
        return self.waiting.pop(0)


@pytest.fixture
def linux(monkeypatch):
    linux = Linux()
    monkeypatch.setattr(netlink, "connect", lambda _: linux)
    return linux


@pytest.fixture
def root(tmp_path, linux):
    """A root that passes for that of the running kernel."""
    add_nic(tmp_path, NIC)
    show(function_at(tmp_path, NIC.address).directory / "net/a-representor", {"type": 1})
    (tmp_path / "proc/self/ns").mkdir(parents=True)
    (tmp_path / "proc/self/ns/net").symlink_to("/proc/self/ns/net")
    return tmp_path


def test_a_simulated_root_causes_no_request(tmp_path, linux):
    add_nic(tmp_path, NIC)
    assert scan(tmp_path)[0].eswitch_mode == "legacy"
    assert linux.requests == []


def test_devlink_gives_the_uplink_and_the_mode(root, linux):
    [found] = scan(root)
    assert (found.interface, found.eswitch_mode, found.withheld) == (NIC.interface, "switchdev", "")
    question = bytes([29, 1, 0, 0]) + attribute(1, "pci") + attribute(2, NIC.address)
    assert struct.pack("=IHHII", 48, DEVLINK, 1, 1, 0) + question in linux.requests


@pytest.mark.parametrize(
    "answers",
    [
        {(16, 3): [DONE]},
        {(DEVLINK, 5): [failure(errno.EPERM)], (DEVLINK, 29): [failure(errno.EOPNOTSUPP)]},
        {(16, 3): [struct.pack("=IHHII", 0, 16, 0, 1, 0)]},
        {(16, 3): [struct.pack("=IHHII", 999, 16, 0, 1, 0)]},
    ],
    ids=["absent", "refused", "too short", "too long"],
)
def test_without_devlink_sysfs_decides(root, linux, answers):
    linux.answers |= answers
    [found] = scan(root)
    assert (found.interface, found.eswitch_mode) == ("a-representor", "legacy")


@pytest.mark.parametrize(
    ("answer", "withheld"),
    [
        (address("ens1f0:1", "192.0.2.7") + DONE, "has an address or a route on ens1f0:1"),
        (address("ens1f0", "169.254.0.7") + DONE, ""),
        (failure(errno.EPERM), "cannot tell"),
    ],
    ids=["with no route", "link-local", "refused"],
)
def test_the_kernel_knows_addresses_that_no_file_shows(root, linux, answer, withheld):
    linux.answers[22, socket.AF_INET] = [answer]
    [found] = scan(root)
    assert withheld in found.withheld
    assert bool(withheld) == bool(found.withheld)
