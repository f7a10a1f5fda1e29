"""The API server's own record, with which a test proves that nothing was written or refused."""

from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import msgspec

from nodesmith.kube.meta import Json, Model

_WRITES = ("create", "update", "patch", "delete", "deletecollection")
POLICY: Json = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [
        {"level": "Metadata", "verbs": _WRITES},
        {"level": "Metadata", "userGroups": ["system:serviceaccounts"]},
    ],
}


@dataclass(frozen=True, slots=True)
class Request:
    """A request, whether or not it succeeded. An apply is a `patch`."""

    verb: str
    resource: str
    subresource: str
    namespace: str
    name: str
    user: str
    user_agent: str
    code: int

    def __str__(self) -> str:
        target = "/".join(filter(None, (self.resource, self.subresource)))
        where = self.namespace and f"in {self.namespace}"
        return " ".join(filter(None, (f"{self.user}:", self.verb, target, self.name, where)))


class _Target(Model):
    resource: str = ""
    subresource: str = ""
    namespace: str = ""
    name: str = ""


class _User(Model):
    username: str = ""


class _Response(Model):
    code: int = 0


class _Event(Model):
    verb: str
    user: _User
    user_agent: str = ""
    request_uri: str = msgspec.field(default="", name="requestURI")
    object_ref: _Target = _Target()
    response_status: _Response = _Response()


def read_writes(log: Path) -> list[Request]:
    """Return the writes in an audit log, oldest first."""
    return writes_in(_finished_lines(log))


def writes_in(lines: bytes) -> list[Request]:
    """Return the writes in some whole lines of an audit log."""
    return [request for request in _decode(lines) if request.verb in _WRITES]


def read_refusals(log: Path) -> list[Request]:
    """Return what ServiceAccounts were forbidden, oldest first."""
    # Tests ask after each test, of a log of many megabytes that seldom has any.
    suspects = b"\n".join(_lines_with(b'"code":403', _finished_lines(log)))
    return [
        request
        for request in _decode(suspects)
        if request.code == HTTPStatus.FORBIDDEN
        and request.user.startswith("system:serviceaccount:")
    ]


def _finished_lines(log: Path) -> bytes:
    # The server may be in the middle of the last line.
    text = log.read_bytes()
    return text[: text.rfind(b"\n") + 1]


def _lines_with(part: bytes, lines: bytes) -> Iterator[bytes]:
    end = 0
    while (found := lines.find(part, end)) >= 0:
        end = lines.index(b"\n", found)
        yield lines[lines.rfind(b"\n", 0, found) + 1 : end]


def _decode(lines: bytes) -> list[Request]:
    return [
        Request(
            verb=event.verb,
            resource=event.object_ref.resource or event.request_uri,
            subresource=event.object_ref.subresource,
            namespace=event.object_ref.namespace,
            name=event.object_ref.name,
            user=event.user.username,
            user_agent=event.user_agent,
            code=event.response_status.code,
        )
        for event in msgspec.json.Decoder(_Event).decode_lines(lines)
    ]
