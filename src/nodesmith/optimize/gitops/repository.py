"""One branch of a remote, read and changed with the git program.

Nothing is checked out, so no link, hook, filter or line-ending rule of the repository has effect.
"""

import asyncio
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from typing import NamedTuple

from nodesmith.errors import InputError
from nodesmith.kube.children import spawn
from nodesmith.optimize.gitops.access import Access, RemoteError

TIMEOUT = 120
# How far back an Action looks for its own commit.
_DEPTH = 20
_INHERITED = ("path", "https_proxy", "http_proxy", "no_proxy")
_LASTING = re.compile(
    "error: 40[134]|error: 30[0-9]|could not read Username|Authentication failed|not found"
    "|declined|protected branch|certificate"
)


class File(NamedTuple):
    path: str
    mode: str
    blob: str
    size: int


class Repository:
    def __init__(self, folder: str, access: Access) -> None:
        self._access = access
        self._url = access.remote.url
        # In the environment, the token is on no command line and in no file.
        config = {
            f"http.{access.remote.origin}/.extraHeader": f"Authorization: Basic {access.basic}",
            "http.followRedirects": "false",
            "gc.auto": "0",
            "maintenance.auto": "false",
            **({"http.sslCAInfo": access.ca_file} if access.ca_file else {}),
        }
        self._environment = {
            **{name: value for name, value in os.environ.items() if name.lower() in _INHERITED},
            "HOME": folder,
            "GIT_DIR": folder,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ALLOW_PROTOCOL": "https:http",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_LITERAL_PATHSPECS": "1",
            "GIT_CONFIG_COUNT": str(len(config)),
            **{f"GIT_CONFIG_KEY_{n}": key for n, key in enumerate(config)},
            **{f"GIT_CONFIG_VALUE_{n}": value for n, value in enumerate(config.values())},
        }

    async def create(self) -> None:
        await self._git("init", "--quiet", "--bare", "--template=")

    async def default_branch(self) -> str:
        answer = await self._word("ls-remote", "--symref", "--", self._url, "HEAD")
        if found := re.match(r"ref: refs/heads/(\S+)", answer):
            return found[1]
        raise InputError(f"{self._url} has no default branch")

    async def fetch(self, branch: str) -> str:
        """Return the branch's newest commit."""
        refspec = f"+refs/heads/{branch}:refs/base"
        try:
            await self._git("fetch", "-q", "--no-tags", f"--depth={_DEPTH}", self._url, refspec)
        except RemoteError as error:
            if "couldn't find remote ref" in str(error):
                raise InputError(f"{self._url} has no branch {branch}") from None
            raise
        return await self._word("rev-parse", "refs/base")

    async def commit_saying(self, text: str, head: str) -> str:
        return await self._word("log", "-1", "--format=%H", "-F", f"--grep={text}", head)

    async def files(self, commit: str, folder: str) -> list[File]:
        """List the regular files below a folder."""
        below = [f"{folder}/"] if folder else []
        listing = await self._git("ls-tree", "-r", "-l", "-z", commit, "--", *below)
        rows = (os.fsdecode(row).split("\t", 1) for row in listing.split(b"\0") if row)
        entries = ((path, *details.split()) for details, path in rows)
        return [
            File(path, mode, blob, int(size))
            for path, mode, _, blob, size in entries
            if mode.startswith("100")
        ]

    async def read(self, files: Sequence[File]) -> dict[File, bytes]:
        wanted = "".join(f"{file.blob}\n" for file in files).encode()
        answer, contents, at = await self._git("cat-file", "--batch", stdin=wanted), {}, 0
        for file in files:
            at = answer.index(b"\n", at) + 1
            contents[file] = answer[at : at + file.size]
            at += file.size + 1
        return contents

    async def commit(
        self, parent: str, file: File, content: bytes, message: str, when: datetime
    ) -> str:
        """The same arguments give the same commit."""
        who = {
            "NAME": self._access.username,
            "EMAIL": self._access.email,
            "DATE": f"{int(when.timestamp())} +0000",
        }
        for role in ("AUTHOR", "COMMITTER"):
            self._environment |= {f"GIT_{role}_{part}": value for part, value in who.items()}
        blob = await self._word("hash-object", "-w", "--no-filters", "--stdin", stdin=content)
        await self._git("read-tree", parent)
        entry = os.fsencode(f"{file.mode} {blob}\t{file.path}\0")
        await self._git("update-index", "-z", "--index-info", stdin=entry)
        tree = await self._word("write-tree")
        return await self._word("commit-tree", tree, "-p", parent, stdin=message.encode())

    async def push(self, commit: str, branch: str, *, force: bool = False) -> None:
        await self._git("push", "-q", self._url, f"{'+' * force}{commit}:refs/heads/{branch}")

    async def _word(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(await self._git(*arguments, stdin=stdin)).strip()

    async def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        pipe = asyncio.subprocess.PIPE
        try:
            process = await spawn(
                "git",
                *arguments,
                env=self._environment,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
            )
        except FileNotFoundError:
            raise InputError("the operator's image has no git program") from None
        try:
            async with asyncio.timeout(TIMEOUT):
                output, complaint = await process.communicate(stdin)
        except TimeoutError:
            raise RemoteError(f"git {arguments[0]} took more than {TIMEOUT} s") from None
        finally:
            await process.end()
        if process.returncode:
            message = f"git {arguments[0]} failed: {self._access.quote(complaint)}"
            raise (InputError if _LASTING.search(message) else RemoteError)(message)
        return output


@asynccontextmanager
async def open_repository(access: Access) -> AsyncIterator[Repository]:
    folder = tempfile.mkdtemp(prefix="nodesmith-git-")
    try:
        repository = Repository(folder, access)
        await repository.create()
        yield repository
    finally:
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
