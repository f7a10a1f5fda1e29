"""The API server's own record, with which a test proves that nothing was written or refused."""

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
    return [request for request in _read(log) if request.verb in _WRITES]


def read_refusals(log: Path) -> list[Request]:
    """Return what ServiceAccounts were forbidden, oldest first."""
    return [
        request
        for request in _read(log)
        if request.code == HTTPStatus.FORBIDDEN
        and request.user.startswith("system:serviceaccount:")
    ]


def _read(log: Path) -> list[Request]:
    # The server may be in the middle of the last line.
    finished = log.read_bytes().rpartition(b"\n")[0]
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
        for event in msgspec.json.Decoder(_Event).decode_lines(finished)
    ]
