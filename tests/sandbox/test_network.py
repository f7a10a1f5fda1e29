import contextlib
import socket

import pytest

from nodesmith.sandbox.errors import SandboxError
from nodesmith.sandbox.network.addresses import Addresses, reserve_addresses
from nodesmith.sandbox.network.egress import SOCKET, egress_proxy


def test_two_sandboxes_can_use_one_port():
    with (
        reserve_addresses() as first,
        reserve_addresses() as second,
        first.lease() as one,
        second.lease() as other,
        socket.create_server((one.local, 8443)),
        socket.create_server((other.local, 8443)),
    ):
        assert first.service_range != second.service_range


def test_no_address_is_held_twice():
    addresses, held = Addresses(64), []
    with contextlib.ExitStack() as leases, pytest.raises(SandboxError, match="no address left"):
        held.extend(iter(lambda: leases.enter_context(addresses.lease()).local, None))
    assert len(set(held)) == len(held) > 30_000


def test_the_proxy_connects_only_to_addresses_that_are_held(tmp_path, monkeypatch):
    # Longer than a socket's path may be.
    directory = tmp_path / ("long" * 30)
    directory.mkdir()
    monkeypatch.chdir(directory)

    def status(host):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(SOCKET)
            client.sendall(f"CONNECT {host}:{port} HTTP/1.1\r\n\r\n".encode())
            return int(client.recv(100).split()[1])

    with reserve_addresses() as addresses, egress_proxy(directory, addresses):
        with addresses.lease() as address:
            server = socket.create_server((address.local, 0))
            port = server.getsockname()[1]
            assert status(address.reported) == 200
            assert status(address.local) == 403
        with server:
            assert status(address.reported) == 403
