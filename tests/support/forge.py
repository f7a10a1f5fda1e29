"""A Git remote on loopback: the real `git http-backend`, and the request APIs of two forges."""

import asyncio
import base64
import contextlib
import os
import subprocess

from aiohttp import web

from nodesmith.sandbox.network.serving import serving

TOKEN = "token-for-tests-3f9a"

_GIT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.com" for who in ("AUTHOR", "COMMITTER")},
}


class Forge:
    """It holds the one repository `team/shop.git`."""

    def __init__(self, root):
        self.root, self.bare, self.work = root, root / "team/shop.git", root / "work"
        self.origin = ""
        self.requests = []
        self.calls = []
        # Called once, just before the next push is looked at.
        self.before_push = None
        # If set, each write is carried out but never answered.
        self.stall = None
        self.redirect = ""
        self.bare.mkdir(parents=True)
        self.work.mkdir()
        self.git("init", "-q", "--bare", "-b", "trunk")
        self.git("init", "-q", "-b", "trunk", at=self.work)

    @property
    def url(self):
        return f"{self.origin}/team/shop.git"

    def git(self, *arguments, at=None):
        command = ["git", *arguments]
        return subprocess.run(
            command, cwd=at or self.bare, env=_GIT, check=True, capture_output=True
        ).stdout

    def commit(self, files):
        if self.git("branch"):
            self.git("pull", "-q", self.bare, "trunk", at=self.work)
        for name, content in files.items():
            (self.work / name).parent.mkdir(parents=True, exist_ok=True)
            (self.work / name).write_bytes(content)
        self.git("add", "-A", at=self.work)
        self.git("commit", "-qm", "By somebody else", at=self.work)
        self.git("push", "-q", self.bare, "trunk", at=self.work)

    def subjects(self, branch="--all"):
        return self.git("log", "--format=%s", branch).decode().splitlines()

    def read(self, name, branch="trunk"):
        return self.git("cat-file", "blob", f"{branch}:{name}")

    def merge(self, request):
        self.git("update-ref", "refs/heads/trunk", request["head"])
        request["state"] = "merged"

    async def handle(self, request):
        self.calls.append(request.raw_path)
        if self.redirect:
            raise web.HTTPFound(self.redirect + request.raw_path)
        given = request.headers.get("Authorization", "")
        is_api = request.path.startswith("/api/")
        basic = "Basic " + base64.b64encode(f"bot:{TOKEN}".encode()).decode()
        if given != (f"Bearer {TOKEN}" if is_api else basic):
            return web.Response(status=401, text=f"{given} is not valid")
        response = await (self._api if is_api else self._backend)(request)
        if self.stall and request.method == "POST" and "upload-pack" not in request.path:
            self.stall.set()
            await asyncio.Event().wait()
        return response

    async def _backend(self, request):
        if request.path.endswith("/git-receive-pack") and self.before_push:
            hook, self.before_push = self.before_push, None
            hook()
        body = await request.read()
        variables = {
            "GIT_PROJECT_ROOT": str(self.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "bot",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": request.query_string,
            "CONTENT_TYPE": request.content_type,
        }
        done = await asyncio.to_thread(
            subprocess.run,
            ["git", "http-backend"],
            env=_GIT | variables,
            input=body,
            capture_output=True,
        )
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        status = int(headers.pop("Status", "200")[:3])
        return web.Response(status=status, headers=headers, body=content)

    async def _api(self, request):
        is_github = request.path.startswith("/api/v3/")
        root = (
            "/api/v3/repos/team/shop/pulls"
            if is_github
            else "/api/v4/projects/team%2Fshop/merge_requests"
        )
        assert request.raw_path.startswith(root)
        number = request.rel_url.raw_path.removeprefix(root).strip("/")
        shown = _as_pull if is_github else _as_merge_request
        head, base, text = (
            ("head", "base", "body")
            if is_github
            else ("source_branch", "target_branch", "description")
        )
        if number:
            found = self.requests[int(number) - 1]
            if request.method != "GET":
                closing = ("PATCH", {"state": "closed"}), ("PUT", {"state_event": "close"})
                assert (request.method, await request.json()) == closing[not is_github]
                found["state"] = "closed"
            return web.json_response(shown(found))
        if request.method == "GET":
            assert request.query["state"] == "all"
            wanted = (request.query[head], request.query[base])
            prefix = "team:" if is_github else ""
            return web.json_response(
                [shown(it) for it in self.requests if (prefix + it["head"], it["base"]) == wanted]
            )
        given = await request.json()
        self.git("rev-parse", "--verify", given[head])
        made = {"number": len(self.requests) + 1, "state": "open", "title": given["title"]}
        self.requests.append(made | {"head": given[head], "base": given[base], "text": given[text]})
        return web.json_response(shown(self.requests[-1]), status=201)


def _as_pull(request):
    return {
        "number": request["number"],
        "html_url": f"pull/{request['number']}",
        "state": "open" if request["state"] == "open" else "closed",
        "merged_at": "2026-01-01T00:00:00Z" if request["state"] == "merged" else None,
        "body": request["text"],
    }


def _as_merge_request(request):
    return {
        "iid": request["number"],
        "web_url": f"merge_requests/{request['number']}",
        "state": "opened" if request["state"] == "open" else request["state"],
        "source_project_id": 7,
        "target_project_id": 7,
        "description": request["text"],
    }


@contextlib.asynccontextmanager
async def serving_forge(root):
    forge, app = Forge(root), web.Application()
    app.router.add_route("*", "/{path:.*}", forge.handle)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=1)
    async with serving(runner, "127.0.0.1") as port:
        forge.origin = f"http://127.0.0.1:{port}"
        yield forge
