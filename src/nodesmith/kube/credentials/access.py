"""What the API client sees of credentials."""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(frozen=True)
class Access:
    """All that one request needs."""

    # May have a path prefix, and never ends in a slash.
    server: str
    headers: Mapping[str, str] = field(repr=False)
    # The same object until a certificate or a CA changes, since connections are pooled by it.
    tls: ssl.SSLContext
    server_name: str | None
    # May hold a password.
    proxy: str | None = field(repr=False)


class Credentials(Protocol):
    """A way in to one cluster, for as long as the process runs."""

    # The context's or the pod's, else "default".
    namespace: str
    in_cluster: bool

    async def current(self) -> Access:
        """Return what to send now, first renewing whatever expired or rotated.

        Cheap enough for every request. Raises CredentialsError only if what we had has expired
        and cannot be renewed.
        """

    async def refused(self, access: Access) -> None:
        """Reload because the server answered 401 to `access`, once however many callers say so."""
