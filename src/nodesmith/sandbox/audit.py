"""The API server's own record of write requests, with which a test can prove there were none."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from nodesmith.kube.meta import Json, Model

POLICY: Json = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "Metadata", "verbs": ["create", "update", "patch", "delete", "deletecollection"]}
    ],
}


@dataclass(frozen=True, slots=True)
class Write:
    """A request to change something, whether or not it succeeded. An apply is a `patch`."""

    verb: str
    resource: str
    subresource: str
    namespace: str
    name: str
    user: str
    user_agent: str
    code: int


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
    object_ref: _Target = _Target()
    response_status: _Response = _Response()


def read_writes(log: Path) -> list[Write]:
    """Return the writes in an audit log, oldest first."""
    # The server may be in the middle of the last line.
    finished = log.read_bytes().rpartition(b"\n")[0]
    return [
        Write(
            verb=event.verb,
            resource=event.object_ref.resource,
            subresource=event.object_ref.subresource,
            namespace=event.object_ref.namespace,
            name=event.object_ref.name,
            user=event.user.username,
            user_agent=event.user_agent,
            code=event.response_status.code,
        )
        for event in msgspec.json.Decoder(_Event).decode_lines(finished)
    ]
