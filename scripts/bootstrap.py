"""Make .venv from uv.lock, on a machine that has nothing but Python 3.8 or later.

Debian's python3 has no pip and cannot make a virtual environment, so this fetches a pinned uv
into .tools/ with the standard library alone, and lets uv do the rest.
"""

from __future__ import annotations

import configparser
import hashlib
import html
import http.client
import io
import os
import platform
import re
import subprocess
import sys
import urllib.request
import zipfile
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

UV_VERSION = "0.13.15"
# The statically linked wheels, which run with any C library: their platform tags and SHA-256.
UV_WHEELS = {
    "x86_64": (
        "musllinux_1_1_x86_64",
        "cbcd4a8fac06e9877de0351aca0dc0a5960cbf4fb56a4033cdc294ffa5e63a18",
    ),
    "aarch64": (
        "manylinux2014_aarch64.manylinux_2_17_aarch64.musllinux_1_1_aarch64",
        "90cdd39dec3db716a6cfcc3b90747c380c47ec5b5996f3c68df472f58ec34e77",
    ),
}
PYPI = "https://pypi.org/simple"
OLDEST_PYTHON = (3, 11)
ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".tools"


class BootstrapError(Exception):
    """Set-up cannot go on, for a reason that the user can act on."""


def configured_index() -> str:
    """Return the package index that the environment or pip's settings name, or else PyPI."""
    for variable in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        if os.environ.get(variable):
            return os.environ[variable].rstrip("/")
    user = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser()
    files = ["/etc/pip.conf", Path("~/.pip/pip.conf").expanduser(), user / "pip/pip.conf"]
    settings = configparser.RawConfigParser(strict=False)
    settings.read([*map(str, files), os.environ.get("PIP_CONFIG_FILE", "")], encoding="utf-8-sig")
    return settings.get("global", "index-url", fallback=PYPI).rstrip("/")


def download_wheel(index: str, name: str) -> bytes:
    """Return one of uv's files from a simple index, whose URL may hold a password."""
    parts = urlsplit(index)
    index = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
    if parts.username:
        user, password = unquote(parts.username), unquote(parts.password or "")
        passwords.add_password(None, urljoin(index, "/"), user, password)
    opener = urllib.request.build_opener(urllib.request.HTTPBasicAuthHandler(passwords))
    try:
        with opener.open(f"{index}/uv/", timeout=60) as page:
            links = re.findall(r"""href=["']([^"'#]+)""", page.read().decode(errors="replace"))
            urls = [urljoin(page.url, html.unescape(link)) for link in links]
        for url in urls:
            if urlsplit(url).path.endswith(f"/{name}"):
                with opener.open(url, timeout=60) as wheel:
                    return bytes(wheel.read())
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise BootstrapError(f"cannot fetch uv from {index}: {error}") from error
    raise BootstrapError(f"{index} does not offer {name}")


def ensure_uv(index: str) -> Path:
    """Return the pinned uv, fetching it first if need be."""
    uv = TOOLS / f"uv-{UV_VERSION}" / "uv"
    if uv.exists():
        return uv
    if sys.platform != "linux" or platform.machine() not in UV_WHEELS:
        raise BootstrapError(f"this needs Linux on {' or '.join(UV_WHEELS)}")
    tag, digest = UV_WHEELS[platform.machine()]
    name = f"uv-{UV_VERSION}-py3-none-{tag}.whl"
    say(f"Fetching uv {UV_VERSION} into {TOOLS}")
    wheel = download_wheel(index, name)
    if hashlib.sha256(wheel).hexdigest() != digest:
        raise BootstrapError(f"{name} does not have its pinned SHA-256, so it was not used")
    uv.parent.mkdir(parents=True, exist_ok=True)
    draft = uv.with_name(f"uv.{os.getpid()}")
    with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
        draft.write_bytes(archive.read(f"uv-{UV_VERSION}.data/scripts/uv"))
    draft.chmod(0o755)
    return draft.replace(uv)


def install_packages(uv: Path, index: str) -> None:
    """Make .venv hold exactly the locked packages."""
    elsewhere = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV")
    env = {name: value for name, value in os.environ.items() if name not in elsewhere}
    env.setdefault("UV_SYSTEM_CERTS", "true")
    if sys.version_info >= OLDEST_PYTHON:
        env["UV_PYTHON_DOWNLOADS"] = "never"
        # An existing .venv keeps the Python that it was made with.
        if not (ROOT / ".venv/bin/python").exists():
            env.setdefault("UV_PYTHON", sys.executable)

    def run(*args: str) -> None:
        if subprocess.run([str(uv), *args], cwd=ROOT, env=env, check=False).returncode:
            raise BootstrapError(f"uv {args[0]} failed")

    say("Installing Python packages into .venv")
    if index == PYPI:
        run("sync", "--locked")
        return
    # The lock file holds PyPI's addresses. A mirror is asked for the same versions and hashes.
    requirements = str(TOOLS / "requirements.txt")
    run("export", "--frozen", "--quiet", "--output-file", requirements)
    run("venv", "--quiet", "--allow-existing")
    env["UV_DEFAULT_INDEX"] = index
    run("pip", "sync", "--python", ".venv", requirements)


def say(message: str) -> None:
    sys.stderr.write(f"==> {message}\n")


def main() -> None:
    try:
        index = configured_index()
        install_packages(ensure_uv(index), index)
    except (BootstrapError, OSError, configparser.Error) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
