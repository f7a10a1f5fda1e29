"""Sending a raw report to the result server."""

import ssl
from http import HTTPStatus
from pathlib import Path

import aiohttp
from yarl import URL

from nodesmith.compliance.patience import patiently
from nodesmith.compliance.results.protocol import BZIP2, NAME_HEADER, tls_context
from nodesmith.compliance.scanner.compression import compressed_if_large
from nodesmith.compliance.scanner.job import Server
from nodesmith.errors import NodesmithError
from nodesmith.kube.connector import TidyConnector

# A Service without endpoints may drop a connection instead of refusing it.
_TIMEOUT = aiohttp.ClientTimeout(total=300, sock_connect=2, sock_read=60)
_MAY_PASS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.SERVICE_UNAVAILABLE)


class UploadError(NodesmithError):
    """The server does not have the report."""


class _UnavailableError(UploadError):
    """It may be starting, busy, or still that of the run before."""


async def upload(report: Path, name: str, server: Server, host: str) -> None:
    """`host` is the name in the server's certificate."""
    tls = tls_context(ssl.PROTOCOL_TLS_CLIENT, server.certificates)
    body = await compressed_if_large(report)
    headers = {NAME_HEADER: name, "Content-Type": "application/xml"}
    if body != report:
        headers["Content-Encoding"] = BZIP2
    url = URL.build(scheme="https", host=server.address, port=server.port, path="/")

    async def attempt() -> None:
        try:
            with body.open("rb") as file:
                async with session.post(
                    url, data=file, headers=headers, ssl=tls, server_hostname=host
                ) as response:
                    status, text = response.status, await response.text()
        except (aiohttp.ClientError, OSError) as error:
            raise _UnavailableError(_describe(error)) from error
        if status != HTTPStatus.OK:
            kind = _UnavailableError if status in _MAY_PASS else UploadError
            is_full = status == HTTPStatus.INSUFFICIENT_STORAGE
            cure = "; raise rawResultStorage.size or lower its rotation" if is_full else ""
            raise kind(f"{text[:200]} (HTTP {status}){cure}")

    async with aiohttp.ClientSession(connector=TidyConnector(), timeout=_TIMEOUT) as session:
        await patiently(
            attempt,
            seconds=server.patience,
            may_pass=lambda error: isinstance(error, _UnavailableError),
        )


def _describe(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "the result server's certificate is not of this run"
    return "the result server did not answer; see whether its pod runs and its claim is bound"
