"""How a class's Secret signs in to AWS. Nothing of the operator's own ever stands in for it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from nodesmith.machines.driver import Code, DriverError

TOKEN_FOLDERS_VARIABLE = "NODESMITH_AWS_TOKEN_DIRS"

_TOKEN_FOLDERS = (
    "/var/run/secrets/nodesmith.dev/workload-identity",
    "/var/run/secrets/gardener.cloud/workload-identity",
)
_SERVICE_ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"
_TOKEN_FILE = "workloadIdentityTokenFile"
# The longest that STS takes.
_MAX_TOKEN = 20_000
_JWT = re.compile(rb"[\w=-]+\.[\w=-]+\.[\w=-]+")
_PRINTABLE = re.compile(rb"[ -~]+")


@dataclass(frozen=True, slots=True)
class Keys:
    id: str = field(repr=False)
    secret: str = field(repr=False)
    session_token: str | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class WebIdentity:
    token_file: str = field(repr=False)
    role_arn: str = field(repr=False)


Login = Keys | WebIdentity


def read_login(secret: Mapping[str, bytes]) -> Login:
    if _TOKEN_FILE in secret:
        return WebIdentity(_text(secret, _TOKEN_FILE), _text(secret, "roleARN"))
    return Keys(
        _text(secret, "providerAccessKeyId", "accessKeyID"),
        _text(secret, "providerSecretAccessKey", "secretAccessKey"),
    )


def _text(secret: Mapping[str, bytes], *keys: str) -> str:
    for key in keys:
        if value := secret.get(key, b"").strip():
            # A key's id goes into a header.
            if not _PRINTABLE.fullmatch(value):
                raise _invalid(f"the Secret's {key} must be one line of ASCII")
            return value.decode()
    raise _invalid(f"the class's Secret needs {' or '.join(keys)}")


def read_token(identity: WebIdentity, environ: Mapping[str, str]) -> str:
    """Whoever writes the Secret picks the file, so only folders meant for this are open to it."""
    listed = environ.get(TOKEN_FOLDERS_VARIABLE)
    allowed = _TOKEN_FOLDERS if listed is None else tuple(filter(None, listed.split(os.pathsep)))
    own = (_SERVICE_ACCOUNT_FOLDER, environ.get("NODESMITH_SERVICE_ACCOUNT_DIR", ""))
    file = Path(os.path.realpath(identity.token_file))

    def lies_in(folders: tuple[str, ...]) -> bool:
        return any(file.is_relative_to(os.path.realpath(folder)) for folder in folders if folder)

    if lies_in(own):
        raise _invalid(f"the Secret's {_TOKEN_FILE} may not be of the operator's ServiceAccount")
    if not lies_in(allowed):
        raise _invalid(
            f"the Secret's {_TOKEN_FILE} must lie in one of {list(allowed)}; "
            f"the operator's {TOKEN_FOLDERS_VARIABLE} sets these folders"
        )
    try:
        with open(file, "rb", buffering=0, opener=_open_at_once) as stream:
            token = (stream.read(_MAX_TOKEN + 1) or b"").strip()
    except OSError as error:
        raise _invalid(f"cannot read the Secret's {_TOKEN_FILE}: {error.strerror}") from None
    if len(token) > _MAX_TOKEN or not _JWT.fullmatch(token):
        raise _invalid(f"the Secret's {_TOKEN_FILE} does not hold a JSON Web Token")
    return token.decode()


def _open_at_once(path: str, flags: int) -> int:
    # A named pipe would otherwise hold the thread for good.
    return os.open(path, flags | os.O_NONBLOCK | os.O_NOFOLLOW)


def _invalid(message: str) -> DriverError:
    return DriverError(Code.INVALID_ARGUMENT, message)
