"""Kubeconfigs and credential plugins for tests, and a clock to make their credentials age."""

import base64
import json
import shlex
import time
from datetime import UTC, datetime

import yaml

from nodesmith.kube.credentials import load_credentials, renewal

V1 = "client.authentication.k8s.io/v1"
# Never connected to.
SERVER = "https://127.0.0.1:6443"


def encoded(pem):
    return base64.b64encode(pem).decode()


def write_kubeconfig(path, user, cluster=None, *, name="main", namespace="", current=True):
    config = {
        "current-context": name if current else "",
        "clusters": [{"name": name, "cluster": {"server": SERVER, **(cluster or {})}}],
        "users": [{"name": name, "user": user}],
        "contexts": [
            {"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}
        ],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(config))
    return path


async def load(folder, user, cluster=None):
    """Load credentials from a new `folder`/config, in an environment that has only PATH."""
    file = write_kubeconfig(folder / "config", user, cluster)
    return await load_credentials(file, environ={"PATH": "/usr/bin:/bin"})


async def token_of(credentials):
    return (await credentials.current()).headers["Authorization"].removeprefix("Bearer ")


class Clock:
    """Takes the place of the time by which credentials are renewed."""

    def __init__(self, monkeypatch):
        self.now = float(int(time.time()))
        monkeypatch.setattr(renewal, "time", self)

    def time(self):
        return self.now

    def advance(self, seconds=renewal.RECHECK_SECONDS):
        self.now += seconds

    def after(self, seconds):
        return datetime.fromtimestamp(self.now + seconds, UTC).isoformat()


class ScriptedPlugin:
    """A real program, which counts its runs and then does as it was last told."""

    def __init__(self, folder):
        self.path = folder / "plugin"
        self._runs = folder / "runs"
        self._runs.write_text("")

    @property
    def runs(self):
        return len(self._runs.read_text())

    def user(self, **settings):
        return {"exec": {"apiVersion": V1, "command": "./plugin", **settings}}

    def does(self, script):
        self.path.write_text(f"#!/bin/sh\ncd {self.path.parent}\nprintf . >> runs\n{script}\n")
        self.path.chmod(0o700)

    def issues(self, *, first="", version=V1, **status):
        answer = {"apiVersion": version, "kind": "ExecCredential", "status": status}
        self.does(f"{first}\nprintf %s {shlex.quote(json.dumps(answer))}")
