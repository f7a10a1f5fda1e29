"""Pull requests on GitHub and merge requests on GitLab."""

import ssl
from abc import ABC, abstractmethod
from http import HTTPStatus
from typing import Literal, NamedTuple, TypeVar
from urllib.parse import quote

import aiohttp
import msgspec

from nodesmith.errors import InputError
from nodesmith.kube.connector import TidyConnector
from nodesmith.kube.json_text import decode_json
from nodesmith.kube.meta import Json
from nodesmith.optimize.gitops.access import Access, RemoteError

_T = TypeVar("_T")

_TIMEOUT = aiohttp.ClientTimeout(total=30)
_MAX_REPLY = 8 << 20
# A limit on the rate, or a request that an earlier call has opened after all.
_PASSING = (b"rate limit", b"already exists")


class Request(NamedTuple):
    number: int
    url: str
    state: Literal["open", "merged", "closed"]
    text: str


class Forge(ABC):
    def __init__(self, access: Access, url: str) -> None:
        self._access, self._url = access, url

    @abstractmethod
    async def find(self, branch: str, base: str) -> list[Request]:
        """Return the latest requests from a branch of the repository itself, in any state."""

    @abstractmethod
    async def get(self, number: int) -> Request: ...

    @abstractmethod
    async def open(self, branch: str, base: str, title: str, text: str) -> Request: ...

    @abstractmethod
    async def close(self, number: int) -> None: ...

    async def _call(self, shape: type[_T], method: str, number: int = 0, **fields: object) -> _T:
        access, url = self._access, f"{self._url}/{number}" if number else self._url
        content: Json = {"params" if method == "GET" else "json": fields}
        try:
            async with (
                aiohttp.ClientSession(
                    connector=TidyConnector(), timeout=_TIMEOUT, trust_env=True
                ) as session,
                session.request(
                    method,
                    url,
                    headers={"Authorization": f"Bearer {access.token}"},
                    allow_redirects=False,
                    ssl=ssl.create_default_context(cafile=access.ca_file)
                    if access.ca_file
                    else True,
                    **content,
                ) as response,
            ):
                status, reply = response.status, b""
                while len(reply) < _MAX_REPLY and (chunk := await response.content.readany()):
                    reply += chunk
        except (aiohttp.ClientError, OSError) as error:
            cause = access.quote(str(error).encode()) or type(error).__name__
            raise RemoteError(f"{method} {url}: {cause}") from None
        if status >= HTTPStatus.MULTIPLE_CHOICES:
            may_pass = status >= 500 or status == 429 or any(it in reply for it in _PASSING)
            error_type = RemoteError if may_pass else InputError
            raise error_type(f"{method} {url} gave {status}: {access.quote(reply)}")
        try:
            return decode_json(reply, shape)
        except msgspec.DecodeError:
            raise RemoteError(f"{method} {url} gave an answer that cannot be read") from None


class _Pull(msgspec.Struct):
    number: int
    html_url: str
    state: str
    merged_at: str | None = None
    body: str | None = None

    def request(self) -> Request:
        ended: Literal["merged", "closed"] = "merged" if self.merged_at else "closed"
        is_open = self.state == "open"
        return Request(self.number, self.html_url, "open" if is_open else ended, self.body or "")


class GitHub(Forge):
    def __init__(self, access: Access) -> None:
        remote = access.remote
        is_public = remote.host == "github.com"
        root = "https://api.github.com" if is_public else f"{remote.origin}/api/v3"
        super().__init__(access, f"{root}/repos/{remote.project}/pulls")

    async def find(self, branch: str, base: str) -> list[Request]:
        head = f"{self._access.remote.project.partition('/')[0]}:{branch}"
        pulls = await self._call(list[_Pull], "GET", state="all", head=head, base=base)
        return [each.request() for each in pulls]

    async def get(self, number: int) -> Request:
        return (await self._call(_Pull, "GET", number)).request()

    async def open(self, branch: str, base: str, title: str, text: str) -> Request:
        pull = await self._call(_Pull, "POST", head=branch, base=base, title=title, body=text)
        return pull.request()

    async def close(self, number: int) -> None:
        await self._call(_Pull, "PATCH", number, state="closed")


class _Merge(msgspec.Struct):
    iid: int
    web_url: str
    # Also "opened", and "locked" while it is being merged.
    state: str
    source_project_id: int | None = None
    target_project_id: int | None = None
    description: str | None = None

    def request(self) -> Request:
        ended: Literal["merged", "closed"] = "merged" if self.state == "merged" else "closed"
        state = ended if self.state == ended else "open"
        return Request(self.iid, self.web_url, state, self.description or "")


class GitLab(Forge):
    def __init__(self, access: Access) -> None:
        origin, project = access.remote.origin, quote(access.remote.project, safe="")
        super().__init__(access, f"{origin}/api/v4/projects/{project}/merge_requests")

    async def find(self, branch: str, base: str) -> list[Request]:
        merges = await self._call(
            list[_Merge], "GET", state="all", source_branch=branch, target_branch=base
        )
        return [it.request() for it in merges if it.source_project_id == it.target_project_id]

    async def get(self, number: int) -> Request:
        return (await self._call(_Merge, "GET", number)).request()

    async def open(self, branch: str, base: str, title: str, text: str) -> Request:
        merge = await self._call(
            _Merge,
            "POST",
            source_branch=branch,
            target_branch=base,
            title=title,
            description=text,
            remove_source_branch=True,
        )
        return merge.request()

    async def close(self, number: int) -> None:
        await self._call(_Merge, "PUT", number, state_event="close")


def forge_of(access: Access) -> Forge:
    if not access.forge:
        raise InputError(
            f"requests need GitHub or GitLab: say which {access.remote.host} is in "
            "optimize.git.forges"
        )
    return GitHub(access) if access.forge == "github" else GitLab(access)
