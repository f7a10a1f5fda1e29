"""A sandbox's own block of loopback addresses, so that fixed ports never collide.

The API server will not proxy to loopback. Nodes and pods therefore report a twin of their address
from the range that RFC 2544 sets aside for benchmarks, and `egress` translates it back.
"""

import contextlib
import itertools
import socket
from collections.abc import Iterator
from typing import NamedTuple

from nodesmith.sandbox.errors import SandboxError

# The second byte. Lower ones are left to the machine's own uses of loopback.
_BLOCKS = range(64, 255)
# The third and fourth. Lower ones are for Services.
_HOSTS = (range(128, 255), range(1, 255))
_REPORTED = "198.18"


class Address(NamedTuple):
    # In a Node's or Pod's status. Nothing listens there.
    reported: str
    # Where its processes listen.
    local: str


class Place(NamedTuple):
    """A pod's address and its node's, which are the same on the host's network."""

    pod: Address
    host: Address


class Addresses:
    def __init__(self, block: int) -> None:
        self.service_range = f"127.{block}.0.0/17"
        self._block = block
        self._turns = itertools.cycle(itertools.product(*_HOSTS))
        self._leased: dict[str, str] = {}

    @contextlib.contextmanager
    def lease(self) -> Iterator[Address]:
        """Hold an address during the block. It is given out again as late as possible."""
        for third, fourth in itertools.islice(self._turns, len(_HOSTS[0]) * len(_HOSTS[1])):
            if (reported := f"{_REPORTED}.{third}.{fourth}") not in self._leased:
                break
        else:
            raise SandboxError("the sandbox has no address left for another node or pod")
        self._leased[reported] = f"127.{self._block}.{third}.{fourth}"
        try:
            yield Address(reported, self._leased[reported])
        finally:
            del self._leased[reported]

    def local(self, reported: str) -> str | None:
        """Return the loopback address behind a reported one, if a node or pod holds it now."""
        return self._leased.get(reported)


@contextlib.contextmanager
def reserve_addresses() -> Iterator[Addresses]:
    """Hold a block that no other sandbox on this machine has, whoever runs it."""
    # An abstract socket's name is a lock that covers just what loopback does, and dies with us.
    with socket.socket(socket.AF_UNIX) as lock:
        for block in _BLOCKS:
            try:
                lock.bind(f"\0nodesmith-sandbox-127.{block}")
            except OSError:
                continue
            yield Addresses(block)
            return
    raise SandboxError(f"at most {len(_BLOCKS)} sandboxes can run on one machine")
