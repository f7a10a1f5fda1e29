"""Mutual TLS for a listener, with a key pair and a client CA that may change at any time.

The material is read at each handshake and each request, and a change makes a whole new context.
Session caches and ticket keys belong to a context, so no session outlives the CA that admitted it.
"""

import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import structlog

from nodesmith.errors import InputError, NodesmithError
from nodesmith.kube.credentials.tls import present, trust

log = structlog.get_logger()

_Pair = tuple[bytes, bytes]


@dataclass(frozen=True)
class MutualTls:
    certificate_file: Path
    key_file: Path
    # Returns a PEM bundle, or None while there is none. It is called on the loop, and often.
    client_ca: Callable[[], bytes | None]


class Gate:
    """Gives each new connection the latest material, and says whose requests may be answered."""

    def __init__(self, settings: MutualTls) -> None:
        """Raises InputError if there is no usable key pair to begin with."""
        self._settings = settings
        self._problems: dict[str, str] = {}
        self._pair = self._checked(self._read_pair())
        self._client_ca = self._read_client_ca()
        self._context = self._build()

    def listening_context(self) -> ssl.SSLContext:
        context = _Forwarder(ssl.PROTOCOL_TLS_SERVER)
        context.latest = self._latest
        return context

    def admits(self, connection: ssl.SSLObject | None) -> bool:
        """Say whether the peer showed a certificate that is trusted and valid even now."""
        if connection is None:
            return False
        self._latest()
        verified = connection.getpeercert()
        if not verified or time.time() > ssl.cert_time_to_seconds(str(verified["notAfter"])):
            return False
        # We cannot tell which CA vouched for the peer, so all that could have must remain.
        context = connection.context
        return isinstance(context, _Context) and context.trusted <= self._context.trusted

    def _latest(self) -> ssl.SSLContext:
        pair, client_ca = self._latest_pair(), self._read_client_ca()
        if (pair, client_ca) != (self._pair, self._client_ca):
            self._pair, self._client_ca = pair, client_ca
            self._context = self._build()
            log.info("reloaded the listener's certificates")
        return self._context

    def _latest_pair(self) -> _Pair:
        try:
            pair = self._read_pair()
            if pair != self._pair:
                self._checked(pair)
        except InputError as error:
            self._report("keeping the last good key pair", str(error))
            return self._pair
        self._report("keeping the last good key pair", "")
        return pair

    def _read_pair(self) -> _Pair:
        try:
            return (
                self._settings.certificate_file.read_bytes(),
                self._settings.key_file.read_bytes(),
            )
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}") from error

    def _checked(self, pair: _Pair) -> _Pair:
        try:
            present(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), *pair)
        except ValueError as error:
            files = f"{self._settings.certificate_file} and {self._settings.key_file}"
            raise InputError(f"cannot serve with {files}: {error}") from None
        return pair

    def _read_client_ca(self) -> bytes | None:
        try:
            client_ca = self._settings.client_ca()
        except (OSError, NodesmithError) as error:
            self._report("cannot read the client ca", str(error))
            return None
        self._report("cannot read the client ca", "")
        return client_ca

    def _build(self) -> "_Context":
        try:
            return _server_context(self._pair, self._client_ca or b"")
        except ValueError as error:
            log.warning("refusing every client for want of a client ca", error=str(error))
            return _server_context(self._pair, None)

    def _report(self, event: str, problem: str) -> None:
        """Log a problem when it appears, and not again at each handshake."""
        if problem and problem != self._problems.get(event):
            log.warning(event, error=problem)
        self._problems[event] = problem


class _Context(ssl.SSLContext):
    trusted: frozenset[bytes] = frozenset()


class _Forwarder(ssl.SSLContext):
    """Stands in for the context of the moment, as a listener keeps the one that it began with.

    Switching in `sni_callback` would not do: sessions would still be resumed from the first one.
    """

    latest: Callable[[], ssl.SSLContext]

    def wrap_bio(self, *args: Any, **kwargs: Any) -> ssl.SSLObject:
        return self.latest().wrap_bio(*args, **kwargs)


def _server_context(pair: _Pair, client_ca: bytes | None) -> _Context:
    context = _Context(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    present(context, *pair)
    if client_ca is not None:
        context.trusted = trust(context, client_ca)
        # Optional, so that a client without a certificate can be told 401.
        context.verify_mode = ssl.CERT_OPTIONAL
    return context
