"""Running an exec plugin and reading the ExecCredential that it prints."""

import asyncio
import base64
import contextlib
import os
import subprocess
from datetime import datetime
from typing import Annotated

import msgspec

from nodesmith.kube.children import end, spawn_with
from nodesmith.kube.credentials.connection import Plugin
from nodesmith.kube.errors import CredentialsError
from nodesmith.kube.json_text import decode_json
from nodesmith.kube.meta import Json, Model

UNATTENDED_SECONDS = 60.0
# Long enough for a person to sign in with a browser.
ATTENDED_SECONDS = 300.0
_MAX_OUTPUT_BYTES = 1 << 20
_QUOTED_BYTES = 500
_LAST_WORDS_SECONDS = 2.0
_STDIN, _STDOUT, _STDERR = 0, 1, 2


class Issued(Model):
    """An ExecCredential's status."""

    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None

    def __repr__(self) -> str:
        return f"Issued(until={self.expiration_timestamp})"


class _ExecCredential(Model):
    api_version: str
    kind: str
    status: Issued


async def run_plugin(plugin: Plugin, authority: bytes | None, timeout: float | None) -> Issued:
    """Return what the plugin issues. However this ends, the plugin is no longer running."""
    # With manifests piped in, a person can still be sent to a browser.
    attended = os.isatty(_STDIN) or os.isatty(_STDERR)
    timeout = timeout or (ATTENDED_SECONDS if attended else UNATTENDED_SECONDS)
    if plugin.interactive_mode == "Always" and not os.isatty(_STDIN):
        raise _failure(plugin, "needs a terminal (interactiveMode: Always); run from one")
    transport, output = await _start(plugin, authority, attended=attended)
    try:
        async with asyncio.timeout(timeout):
            await output.complete.wait()
            if output.flooded:
                raise _failure(plugin, f"printed over {_MAX_OUTPUT_BYTES} bytes{output.advice()}")
            await output.exited.wait()
        if transport.get_returncode() and not attended:
            await output.hear_out()
    except TimeoutError:
        raise _failure(plugin, f"gave no answer in {timeout:g} s{output.advice()}") from None
    finally:
        # Plugins are often scripts, and what hangs is their child.
        hangs = not (output.exited.is_set() and output.complete.is_set())
        await end(transport, group=hangs and not attended)
    if code := transport.get_returncode():
        raise _failure(plugin, f"failed with exit code {code}{output.advice()}")
    return _decode(plugin, bytes(output.stdout))


class _Output(asyncio.SubprocessProtocol):
    """Collects what a plugin prints, without waiting for a browser that inherited its stderr."""

    def __init__(self) -> None:
        self.stdout = bytearray()
        self.stderr = b""
        self.complete = asyncio.Event()
        self.exited = asyncio.Event()
        self._silent = asyncio.Event()

    @property
    def flooded(self) -> bool:
        return len(self.stdout) > _MAX_OUTPUT_BYTES

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd != _STDOUT:
            self.stderr = (self.stderr + data)[-_QUOTED_BYTES:]
        elif not self.flooded:
            self.stdout += data
        if self.flooded:
            self.complete.set()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        (self.complete if fd == _STDOUT else self._silent).set()

    def process_exited(self) -> None:
        self.exited.set()

    async def hear_out(self) -> None:
        """Wait for the rest of stderr, which can arrive after the news of the exit."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LAST_WORDS_SECONDS):
                await self._silent.wait()

    def advice(self) -> str:
        said = " ".join(self.stderr.decode(errors="replace").split())
        return (f" and said: {said}" if said else "") + "; run it yourself, and sign in if it asks"


async def _start(
    plugin: Plugin, authority: bytes | None, *, attended: bool
) -> tuple[asyncio.SubprocessTransport, _Output]:
    interactive = os.isatty(_STDIN) and plugin.interactive_mode != "Never"
    try:
        return await spawn_with(
            _Output,
            plugin.command,
            *plugin.args,
            env={**plugin.environ, "KUBERNETES_EXEC_INFO": _ask(plugin, authority, interactive)},
            stdin=None if interactive else subprocess.DEVNULL,
            # A person must see prompts as they come, and the plugin must keep the terminal.
            stderr=None if attended else subprocess.PIPE,
            start_new_session=not attended,
        )
    except FileNotFoundError:
        cure = plugin.install_hint or "install it, or correct exec's command"
        raise _failure(plugin, f"was not found; {cure}") from None
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise _failure(plugin, f"cannot be run: {cause}; check it and its exec section") from None


def _ask(plugin: Plugin, authority: bytes | None, interactive: bool) -> str:
    spec: Json = {"interactive": interactive}
    if plugin.cluster is not None:
        spec["cluster"] = dict(plugin.cluster)
        if authority:
            spec["cluster"]["certificate-authority-data"] = base64.b64encode(authority).decode()
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    return msgspec.json.encode(request).decode()


def _decode(plugin: Plugin, printed: bytes) -> Issued:
    # What it printed is never quoted: it may be a bare token.
    cure = "run it yourself to see what it prints"
    try:
        answer = decode_json(printed, _ExecCredential)
    except msgspec.DecodeError as error:
        cause = error if isinstance(error, msgspec.ValidationError) else "not JSON"
        raise _failure(plugin, f"printed no ExecCredential ({cause}); {cure}") from None
    if (answer.api_version, answer.kind) != (plugin.api_version, "ExecCredential"):
        raise _failure(
            plugin,
            f"printed {answer.kind} of {answer.api_version}, not ExecCredential of "
            f"{plugin.api_version}; make exec's apiVersion match",
        )
    issued = answer.status
    if bool(issued.client_certificate_data) != bool(issued.client_key_data):
        raise _failure(plugin, f"printed only half of a certificate and key; {cure}")
    if not (issued.token or issued.client_certificate_data):
        raise _failure(plugin, f"printed neither a token nor a certificate; {cure}")
    return issued


def _failure(plugin: Plugin, what: str) -> CredentialsError:
    return CredentialsError(f"the credential plugin {plugin.command} {what}")
