"""Turning a Connection into an Access, by reading its files and asking its plugin."""

import asyncio
import base64
import math
import ssl
from dataclasses import dataclass
from types import MappingProxyType

from nodesmith.kube.credentials import tls
from nodesmith.kube.credentials.access import Access
from nodesmith.kube.credentials.connection import Connection, describe, read
from nodesmith.kube.credentials.plugin import Issued
from nodesmith.kube.errors import CredentialsError


@dataclass(frozen=True, repr=False)
class _TlsInputs:
    insecure: bool
    authority: bytes | None
    pair: tuple[bytes, bytes] | None


@dataclass(frozen=True, repr=False)
class Grant:
    """An Access with what it was made from, so that the next one can reuse what is unchanged."""

    access: Access
    connection: Connection
    issued: Issued | None
    tls_inputs: _TlsInputs

    @property
    def expires(self) -> float:
        expiry = self.issued.expiration_timestamp if self.issued else None
        return expiry.timestamp() if expiry else math.inf


def read_authority(connection: Connection) -> bytes | None:
    return read(connection.authority, "certificate authority") if connection.authority else None


async def make_grant(connection: Connection, issued: Issued | None, last: Grant | None) -> Grant:
    # Off the loop, for a slow mount and for the system's CAs, which are slow to parse.
    return await asyncio.to_thread(_make_grant, connection, issued, last)


def _make_grant(connection: Connection, issued: Issued | None, last: Grant | None) -> Grant:
    headers = dict(connection.impersonation)
    if authorization := _authorization(connection, issued, last):
        headers["Authorization"] = authorization
    inputs = _TlsInputs(connection.insecure, read_authority(connection), _pair(connection, issued))
    access = Access(
        server=connection.server,
        headers=MappingProxyType(headers),
        tls=last.access.tls if last and last.tls_inputs == inputs else _tls(connection, inputs),
        server_name=connection.server_name,
        proxy=connection.proxy,
    )
    return Grant(
        last.access if last and last.access == access else access, connection, issued, inputs
    )


def _authorization(connection: Connection, issued: Issued | None, last: Grant | None) -> str:
    if issued and issued.token:
        return _bearer(issued.token, "the credential plugin's token")
    if file := connection.token_file:
        try:
            text = read(file, "token file").decode("utf-8-sig", errors="replace")
            return _bearer(text, f"the token file {file}")
        except CredentialsError:
            # A token beside a token file serves only until the file has been read once.
            if not connection.token:
                raise
            if last and last.connection == connection:
                return last.access.headers["Authorization"]
    if connection.token:
        return _bearer(connection.token, "the token")
    if connection.basic:
        return f"Basic {base64.b64encode(connection.basic.encode()).decode()}"
    return ""


def _bearer(token: str, what: str) -> str:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise CredentialsError(f"{what} is empty or is not one line of ASCII; replace it")
    return f"Bearer {token}"


def _pair(connection: Connection, issued: Issued | None) -> tuple[bytes, bytes] | None:
    if issued and issued.client_certificate_data and issued.client_key_data:
        return issued.client_certificate_data.encode(), issued.client_key_data.encode()
    if connection.certificate and connection.key:
        return read(connection.certificate, "client certificate"), read(
            connection.key, "client key"
        )
    return None


def _tls(connection: Connection, inputs: _TlsInputs) -> ssl.SSLContext:
    context = tls.client_context(verify=not inputs.insecure)
    try:
        if inputs.authority is not None:
            tls.trust(context, inputs.authority)
        elif not inputs.insecure:
            context.load_default_certs()
    except ValueError as error:
        what = describe(connection.authority, "certificate authority")
        raise CredentialsError(f"cannot use {what}: {error}; give the cluster's CA") from None
    try:
        if inputs.pair:
            tls.present(context, *inputs.pair)
    except ValueError as error:
        what = describe(connection.certificate, "client certificate")
        raise CredentialsError(
            f"cannot use {what} with {describe(connection.key, 'key')}: {error}; "
            "give a matching, unencrypted pair"
        ) from None
    return context
