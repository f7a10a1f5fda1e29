"""A token, and the one remote that it may be sent to."""

import base64
import re
from dataclasses import dataclass, field

from nodesmith.errors import InputError, NodesmithError
from nodesmith.kube.client import Client
from nodesmith.kube.core import Secret
from nodesmith.optimize.gitops.applications import GitRoute, secret_namespaces
from nodesmith.optimize.gitops.remotes import Remote, parse_remote
from nodesmith.optimize.settings import OptimizeSettings

# For a token that nobody has named a host for.
_ISSUERS = {"github.com": ("ghp_", "gho_", "ghs_", "github_pat_"), "gitlab.com": ("glpat-",)}


class RemoteError(NodesmithError):
    """The remote failed in a way that may pass."""


@dataclass(frozen=True, slots=True)
class Access:
    remote: Remote
    # "github", "gitlab" or "".
    forge: str
    username: str
    email: str
    ca_file: str
    token: str = field(repr=False)

    @property
    def basic(self) -> str:
        # A name such as "Size Bot" is an author's. With a token, forges take any user.
        user = self.username if re.fullmatch(r"[\w.@+-]+", self.username) else "git"
        return base64.b64encode(f"{user}:{self.token}".encode()).decode()

    def quote(self, reply: bytes) -> str:
        """Return what the remote said, fit for a message: it may repeat what it was sent."""
        text = reply.decode(errors="replace")
        return " ".join(text.replace(self.basic, "***").replace(self.token, "***").split())[:400]


async def read_access(client: Client, route: GitRoute, settings: OptimizeSettings) -> Access:
    who, git, remote = route.credentials, settings.git, parse_remote(route.url)
    name = f"Secret {who.secret_namespace}/{who.secret_name}"
    if who.secret_namespace not in secret_namespaces(settings):
        raise InputError(f"{name} is outside optimize.git.secretNamespaces")
    secret = await client.find(Secret, who.secret_name, who.secret_namespace)
    if secret is None:
        raise InputError(f"there is no {name}")
    token, listed = (
        secret.data.get(key, b"").decode("utf-8-sig", "replace").strip()
        for key in ("token", "hosts")
    )
    if not re.fullmatch("[!-~]+", token):
        raise InputError(f"{name} needs a key `token` with one word of ASCII")
    issuers = [host for host, prefixes in _ISSUERS.items() if token.startswith(prefixes)]
    hosts = listed.replace(",", " ").split() or git.hosts or issuers
    if remote.origin not in map(_origin, hosts):
        raise InputError(
            f"the token of {name} is not meant for {remote.origin}: "
            "if it is, add that to the Secret's key `hosts`"
        )
    named = next((each for each in ("github", "gitlab") if each in remote.host), "")
    forge = git.forges.get(remote.host, named)
    if forge == "gitlab":
        # Without the suffix it redirects, and no redirect is followed with a token.
        remote = remote._replace(path=f"{remote.project}.git")
    username, email = who.username or "nodesmith", who.email or "nodesmith@localhost"
    return Access(remote, forge, username, email, git.ca_file, token)


def _origin(host: str) -> str:
    """Plain HTTP has to be spelt out."""
    host = host.lower().rstrip("/")
    return (host if "://" in host else f"https://{host}").removesuffix(":443")
