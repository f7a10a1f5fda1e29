"""Reads and writes the objects, of any kind, that fixes name."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus

from nodesmith.compliance.remediation.record import Target
from nodesmith.compliance.remediation.roles import AGGREGATE_LABEL
from nodesmith.errors import InputError
from nodesmith.kube.client import Client, write_params
from nodesmith.kube.decoding import decode_answer
from nodesmith.kube.discovery import Discovery
from nodesmith.kube.errors import ApiError, ForbiddenError, InvalidError, NotFoundError
from nodesmith.kube.meta import Json, Key, Resource
from nodesmith.kube.patch import PatchType
from nodesmith.kube.scope import collection_path, object_path

# A missing namespace, a kind that cannot be written, and an admission webhook that is down.
_REFUSALS = (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED, HTTPStatus.INTERNAL_SERVER_ERROR)


class UnknownKindError(InputError):
    """The cluster does not have the API."""


class RejectedError(InputError):
    """The API server finds the object invalid, and would again."""


class AnyObjects:
    """Make one for each reconcile, since APIs come and go.

    A refusal that the remediation's status should show raises InputError.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._discovery = Discovery(client)

    async def resource(self, api_version: str, kind: str) -> Resource:
        resource = await self._discovery.resolve(api_version, kind)
        if resource is None:
            raise UnknownKindError(f"this cluster has no kind {kind} in {api_version}")
        return resource

    async def find(self, target: Target) -> Json | None:
        try:
            path = await self._path(target)
        except UnknownKindError:
            return None
        with _explained("get", target), suppress(NotFoundError):
            return decode_answer(dict, await self._client.request("GET", path))
        return None

    async def create(self, target: Target, body: Json) -> Json:
        resource = await self.resource(target.api_version, target.kind)
        with _explained("create", target):
            path = collection_path(resource, target.namespace)
            return await self._write("POST", path, body, "application/json")

    async def patch(self, target: Target, body: Json) -> Json:
        path = await self._path(target)
        with _explained("patch", target):
            return await self._write("PATCH", path, body, PatchType.MERGE)

    async def delete(self, target: Target, uid: str) -> None:
        path = await self._path(target)
        options = {"preconditions": {"uid": uid}, "propagationPolicy": "Background"}
        with _explained("delete", target), suppress(NotFoundError):
            await self._client.request("DELETE", path, body=options)

    async def _path(self, target: Target) -> str:
        resource = await self.resource(target.api_version, target.kind)
        return object_path(resource, Key(target.name, target.namespace))

    async def _write(self, method: str, path: str, body: Json, content_type: str) -> Json:
        answer = await self._client.request(
            method, path, params=write_params(content_type), body=body, content_type=content_type
        )
        return decode_answer(dict, answer)


@contextmanager
def _explained(verb: str, target: Target) -> Iterator[None]:
    try:
        yield
    except ForbiddenError as error:
        raise InputError(
            f"cannot {verb} {target}: {error}. To let fixes do that, grant it in a ClusterRole "
            f"with the label {AGGREGATE_LABEL}=true"
        ) from None
    except InvalidError as error:
        raise RejectedError(f"cannot {verb} {target}: {error}") from None
    except ApiError as error:
        # Any other failure is a lost race or an outage, which says nothing of the fix.
        if error.code not in _REFUSALS or (verb == "get" and error.code >= 500):
            raise
        raise InputError(f"cannot {verb} {target}: {error}") from None
