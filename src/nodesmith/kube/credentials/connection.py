"""A cluster and a user as they are configured, before any file is read or plugin is run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from nodesmith.kube.errors import CredentialsError
from nodesmith.kube.meta import Json

# Given in place, or in a file that may be replaced while we run.
Material = bytes | Path
InteractiveMode = Literal["Never", "IfAvailable", "Always"]


@dataclass(frozen=True, kw_only=True)
class Plugin:
    """A program that prints an ExecCredential."""

    api_version: str
    command: str
    args: tuple[str, ...] = field(repr=False)
    environ: Mapping[str, str] = field(repr=False)
    interactive_mode: InteractiveMode
    install_hint: str
    # For a plugin that asks to be told of the cluster: all but the CA, which may be in a file.
    cluster: Json | None = field(repr=False)


@dataclass(frozen=True, kw_only=True, repr=False)
class Connection:
    # Names the configuration in errors.
    origin: str
    server: str
    server_name: str | None = None
    proxy: str | None = None
    insecure: bool = False
    authority: Material | None = None
    certificate: Material | None = None
    key: Material | None = None
    token: str = ""
    token_file: Path | None = None
    # "user:password"
    basic: str = ""
    plugin: Plugin | None = None
    impersonation: tuple[tuple[str, str], ...] = ()

    @property
    def destination(self) -> tuple[str, str | None, str]:
        """What decides the cluster that is reached. Gateways route by name, tunnels by port."""
        return self.server, self.server_name, urlsplit(self.proxy or "").netloc.rpartition("@")[2]

    @property
    def anonymous(self) -> bool:
        return not (self.certificate or self.token or self.token_file or self.basic or self.plugin)


def read(material: Material, what: str) -> bytes:
    """Return the material as it is now."""
    if isinstance(material, bytes):
        return material
    try:
        return material.read_bytes()
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise CredentialsError(
            f"cannot read the {what} {material}: {cause}; check the path and its permissions"
        ) from error


def describe(material: Material | None, what: str) -> str:
    return f"the {what} {material}" if isinstance(material, Path) else f"the {what} data"


def server_url(text: str, setting: str) -> str:
    """Return the base to which API paths are appended. Errors do not quote what may be secret."""
    try:
        url = urlsplit(text.strip())
        usable = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        usable = False
    if not usable or "@" in url.netloc or " " in url.netloc:
        raise CredentialsError(f"{setting} is not a server's URL; write it as https://HOST:PORT")
    return f"{url.scheme}://{url.netloc}{url.path.rstrip('/')}"
