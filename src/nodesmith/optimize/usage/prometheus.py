"""A client of Prometheus' query API. Ranges are read in pages that the server accepts."""

import json
import ssl
from collections.abc import AsyncGenerator, Iterable, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Self, TypeVar

import aiohttp
import msgspec
from yarl import URL

from nodesmith.errors import InputError, NodesmithError
from nodesmith.kube.connector import TidyConnector
from nodesmith.kube.json_text import decode_json
from nodesmith.optimize.settings import PrometheusSettings
from nodesmith.optimize.usage.replies import TooLargeError, read_all, trusting

MAX_POINTS = 11_000
MAX_BYTES = 32 << 20
TIMEOUT = 150.0
_QUOTED = 300

Point = tuple[float, float]
_Data = TypeVar("_Data")


class PrometheusError(NodesmithError):
    """Prometheus refused, or could not be reached or read."""


class _TooMuchError(PrometheusError):
    """A shorter range may succeed."""


class Sample(msgspec.Struct, gc=False):
    labels: dict[str, str] = msgspec.field(name="metric")
    point: Point = msgspec.field(name="value")

    @property
    def value(self) -> float:
        return self.point[1]


class Series(msgspec.Struct, gc=False):
    labels: dict[str, str] = msgspec.field(name="metric")
    points: list[Point] = msgspec.field(name="values")


class _Result(msgspec.Struct, rename="camel"):
    result_type: str
    result: msgspec.Raw


class _Reply(msgspec.Struct):
    data: msgspec.Raw


class _Refusal(msgspec.Struct, rename="camel"):
    error_type: str = ""
    error: str = ""


def quoted(text: str) -> str:
    """Return a PromQL string that stands for exactly this text."""
    return json.dumps(text, ensure_ascii=False)


def any_of(texts: Iterable[str]) -> str:
    """Return a PromQL string for `=~` that matches exactly these texts."""
    special = {ord(character): f"\\{character}" for character in r"\.+*?()|[]{}^$"}
    return quoted("|".join(text.translate(special) for text in texts))


class Prometheus:
    """Use it in `async with`. Times are Unix seconds, and failures are PrometheusErrors."""

    def __init__(self, settings: PrometheusSettings) -> None:
        self._url = _parse_url(settings.url)
        self._token_file = settings.token_file
        if self._token_file and self._url.user:
            raise InputError("Prometheus has both a token file and a user in its URL: drop one")
        self._tls: ssl.SSLContext | bool = trusting(settings.ca_file) if settings.ca_file else True
        self._name = f"Prometheus at {self._url.with_user(None).with_query(None)}"

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            connector=TidyConnector(), timeout=aiohttp.ClientTimeout(TIMEOUT, connect=10)
        )
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._session.close()

    async def query(self, expression: str, at: float | None = None) -> list[Sample]:
        """Evaluate at one time, by default now. A scalar is a sample without labels."""
        form = {"query": expression} | ({} if at is None else {"time": f"{at:.3f}"})
        found = await self._call("POST", "query", form, _Result)
        if found.result_type == "scalar":
            return [Sample({}, self._decode(found.result, tuple[float, float]))]
        if found.result_type != "vector":
            raise PrometheusError(f"the query gives a {found.result_type}, and not a number")
        return self._decode(found.result, list[Sample])

    async def query_range(
        self, expression: str, start: int, end: int, step: int
    ) -> AsyncGenerator[list[Series], None]:
        """Yield pages in order of time, with each step from `start` to `end` in exactly one."""
        points = MAX_POINTS
        while start <= end:
            points = min(points, (end - start) // step + 1)
            last = start + (points - 1) * step
            form = {"query": expression, "start": str(start), "end": str(last), "step": str(step)}
            try:
                found = await self._call("POST", "query_range", form, _Result)
            except _TooMuchError:
                if points == 1:
                    raise
                points //= 2
                continue
            yield self._decode(found.result, list[Series])
            start = last + step

    async def label_values(self, label: str, selector: str, start: int, end: int) -> list[str]:
        form = {"match[]": selector, "start": str(start), "end": str(end)}
        return await self._call("GET", f"label/{label}/values", form, list[str])

    async def _call(
        self, method: str, path: str, form: Mapping[str, str], kind: type[_Data]
    ) -> _Data:
        try:
            async with self._session.request(
                method,
                (self._url / "api/v1" / path).with_query(self._url.query),
                params=form if method == "GET" else None,
                data=form if method == "POST" else None,
                headers=self._headers(),
                ssl=self._tls,
                allow_redirects=False,
            ) as response:
                status, body = (
                    response.status,
                    await read_all(response.content.iter_any(), MAX_BYTES),
                )
        except TooLargeError as error:
            raise _TooMuchError(f"{self._name}: {error}") from error
        except aiohttp.ClientConnectorCertificateError as error:
            problem = f"its certificate is not trusted ({error.certificate_error}); give its CA"
            raise PrometheusError(f"{self._name}: {problem}") from error
        except (aiohttp.ClientError, OSError) as error:
            raise PrometheusError(
                f"no answer from {self._name}: {str(error) or 'timed out'}"
            ) from error
        if status != HTTPStatus.OK:
            raise self._refusal(status, body)
        # The one spelling of a value that msgspec does not read. No label is followed by "]".
        body = body.replace(b'"+Inf"]', b'"Inf"]') if method == "POST" else body
        return self._decode(self._decode(body, _Reply).data, kind)

    def _refusal(self, status: int, body: bytes) -> PrometheusError:
        try:
            reply = decode_json(body, _Refusal)
        except msgspec.DecodeError:
            reply = _Refusal(error=body[:_QUOTED].decode(errors="replace").strip())
        hint = "; check the token" if status in (401, 403) else ""
        # The limit on samples has no type of its own. Other causes fail a single step too.
        is_too_much = reply.error_type in ("execution", "timeout") or status == 504
        kind = _TooMuchError if is_too_much else PrometheusError
        return kind(f"{self._name} answered {status}: {reply.error[:_QUOTED]}{hint}")

    def _decode(self, content: bytes | msgspec.Raw, kind: type[_Data]) -> _Data:
        try:
            # Not strict, because values are numbers in strings.
            return decode_json(content, kind, strict=False)
        except msgspec.DecodeError as error:
            raise PrometheusError(
                f"{self._name} did not answer as Prometheus does: {error}"
            ) from error

    def _headers(self) -> dict[str, str]:
        """The token is read each time, since a ServiceAccount's is replaced while we run."""
        if not self._token_file:
            return {}
        try:
            token = Path(self._token_file).read_text(encoding="utf-8-sig").strip()
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
            raise PrometheusError(f"cannot read the token {self._token_file}: {cause}") from error
        if not (token and token.isascii() and token.isprintable()):
            raise PrometheusError(f"{self._token_file} must hold one token, on one line")
        return {"Authorization": f"Bearer {token}"}


def _parse_url(text: str) -> URL:
    try:
        url = URL(text.strip())
        if url.scheme in ("http", "https") and url.host:
            return url
    except ValueError:
        pass
    # The text is not quoted, since it may hold a password.
    raise InputError("Prometheus' URL is not valid: write it as http://HOST:PORT or https://HOST")
