"""Keeping credentials fresh.

Renewal happens inside the request that finds it due, so there is no task to own and an idle
process does nothing. Files are compared by content, since a kubelet replaces them behind a
symbolic link and modification times are coarse.
"""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Self

import structlog

from nodesmith.kube.credentials.access import Access
from nodesmith.kube.credentials.connection import Connection
from nodesmith.kube.credentials.grant import Grant, make_grant, read_authority
from nodesmith.kube.credentials.plugin import run_plugin
from nodesmith.kube.errors import CredentialsError

log = structlog.get_logger()

RECHECK_SECONDS = 10.0
# However often requests come, only a 401 runs a plugin sooner than this after the last time.
RETRY_SECONDS = 1.0
# A plugin is asked again this long before its answer expires, or half way if that is later.
EARLY_SECONDS = 60.0
# A request that could go with what we have is not kept waiting longer than this.
EARLY_TIMEOUT_SECONDS = 5.0


class RenewingCredentials:
    """Credentials for whatever `configured` describes, which is asked again at each renewal."""

    def __init__(
        self, configured: Callable[[], Connection], grant: Grant, namespace: str, in_cluster: bool
    ) -> None:
        self.namespace = namespace
        self.in_cluster = in_cluster
        self._configured = configured
        self._grant = grant
        self._renewing = asyncio.Lock()
        self._failure = ""
        self._ignored = ""
        self._ask_at = _when_to_ask(grant)
        self._schedule()

    @classmethod
    async def start(
        cls,
        connection: Connection,
        configured: Callable[[], Connection],
        *,
        namespace: str,
        in_cluster: bool,
    ) -> Self:
        return cls(configured, await _obtain(connection, None, ask=True), namespace, in_cluster)

    async def current(self) -> Access:
        if self._due() and (self._expired() or not self._renewing.locked()):
            async with self._renewing:
                if self._due():
                    await self._renew(refused=False)
        if self._failure and self._expired():
            raise CredentialsError(self._failure)
        return self._grant.access

    async def refused(self, access: Access) -> None:
        async with self._renewing:
            if access is not self._grant.access:
                return
            await self._renew(refused=True)
            # Even if nothing changed, a new object marks later reports of this one as answered.
            self._grant = replace(self._grant, access=replace(self._grant.access))

    def _due(self) -> bool:
        # Expiry is by the wall clock, which also runs while a laptop sleeps, but can be set back.
        return not self._checked_at <= time.time() < self._check_at

    def _expired(self) -> bool:
        return time.time() >= self._grant.expires

    def _schedule(self) -> None:
        now = self._checked_at = time.time()
        event = self._ask_at if self._ask_at > now else self._grant.expires
        self._check_at = now + min(RECHECK_SECONDS, max(RETRY_SECONDS, event - now))

    async def _renew(self, *, refused: bool) -> None:
        last = self._grant
        try:
            self._grant = await _obtain(
                await self._reread(),
                last,
                ask=refused or time.time() >= self._ask_at,
                timeout=None if refused or self._expired() else EARLY_TIMEOUT_SECONDS,
            )
        except CredentialsError as error:
            if str(error) != self._failure:
                log.warning("cannot renew credentials", error=str(error))
            self._failure = str(error)
        else:
            self._failure = ""
            if self._grant.issued is not last.issued:
                self._ask_at = _when_to_ask(self._grant)
        finally:
            # Also when cancelled, or a slow plugin would use up one impatient caller after another.
            self._schedule()

    async def _reread(self) -> Connection:
        """Return the configuration as it is now, or the last one if this cannot be followed."""
        last = self._grant.connection
        try:
            connection = await asyncio.to_thread(self._configured)
            _check_successor(last, connection)
        except CredentialsError as error:
            if str(error) != self._ignored:
                log.warning("ignoring a change to the kubeconfig", error=str(error))
            self._ignored = str(error)
            return last
        self._ignored = ""
        return connection


def _check_successor(last: Connection, connection: Connection) -> None:
    if connection.destination != last.destination:
        raise CredentialsError(f"{connection.origin} now leads elsewhere; restart to follow it")
    # A file that is caught half-written can be valid YAML.
    if connection.anonymous and not last.anonymous:
        raise CredentialsError(f"{connection.origin} has lost its credentials; sign in again")


async def _obtain(
    connection: Connection, last: Grant | None, *, ask: bool, timeout: float | None = None
) -> Grant:
    """Read everything again, but run an unchanged plugin only if told to `ask`."""
    issued = last.issued if last and last.connection.plugin == connection.plugin else None
    try:
        if connection.plugin and (ask or issued is None):
            authority = await asyncio.to_thread(read_authority, connection)
            issued = await run_plugin(connection.plugin, authority, timeout)
        return await make_grant(connection, issued, last)
    except CredentialsError as error:
        raise CredentialsError(f"{connection.origin}: {error}") from None


def _when_to_ask(grant: Grant) -> float:
    if math.isinf(grant.expires):
        return math.inf
    left = grant.expires - time.time()
    return grant.expires - min(EARLY_SECONDS, max(0.0, left / 2))
