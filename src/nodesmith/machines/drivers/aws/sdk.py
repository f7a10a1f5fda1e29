"""Single requests through boto3. Everything here blocks, the import included."""

import base64
import os
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, Literal

import boto3
import botocore.session
from botocore import UNSIGNED, xform_name
from botocore.config import Config
from botocore.credentials import CredentialResolver
from botocore.exceptions import BotoCoreError, ClientError, ParamValidationError
from botocore.parsers import ResponseParserError

from nodesmith import __version__
from nodesmith.kube.meta import Json
from nodesmith.machines.driver import Code, DriverError
from nodesmith.machines.drivers.aws.credentials import Keys, Login, WebIdentity, read_token
from nodesmith.machines.drivers.aws.ec2 import MAX_IN_FLIGHT
from nodesmith.machines.drivers.aws.errors import NoAnswerError, failure

SESSION_SECONDS = 3600
RENEW_SECONDS = 3000

_MAX_CLIENTS = 64
_MAX_DETAIL = 1500
_CONFIG = Config(
    connect_timeout=10,
    read_timeout=30,
    # `Ec2` repeats requests, so that each attempt passes the guard and no thread sleeps.
    retries={"mode": "standard", "total_max_attempts": 1},
    max_pool_connections=MAX_IN_FLIGHT,
    user_agent_extra=f"nodesmith/{__version__}",
)
_session_lock = threading.Lock()


@dataclass(slots=True)
class _Connection:
    lock: threading.Lock = field(default_factory=threading.Lock)
    client: Any = None
    keys: Keys = field(default=Keys("", ""))
    renew_at: float = float("-inf")


def send(
    region: str, login: Login, action: str, parameters: Json, guard: Callable[[], None]
) -> Json:
    connection = _connection(region, login, os.environ.get("AWS_ENDPOINT_URL"))
    with connection.lock:
        if time.monotonic() >= connection.renew_at:
            _sign_in(connection, region, login)
        client, keys = connection.client, connection.keys
    user_data = parameters.get("UserData", b"")
    secrets = (
        keys.id,
        keys.secret,
        keys.session_token or "",
        base64.b64encode(user_data).decode(),
        user_data.decode(errors="replace"),
    )
    guard()
    return _request(client, action, parameters, secrets)


@lru_cache(_MAX_CLIENTS)
def _connection(region: str, login: Login, endpoint: str | None) -> _Connection:
    """The arguments are all that a client is bound to."""
    return _Connection()


def _sign_in(connection: _Connection, region: str, login: Login) -> None:
    if isinstance(login, Keys):
        keys, renew_at = login, float("inf")
    else:
        renew_at = time.monotonic() + RENEW_SECONDS
        keys = _assume_role(region, login)
    connection.client = _client("ec2", region, keys)
    connection.keys, connection.renew_at = keys, renew_at


def _assume_role(region: str, identity: WebIdentity) -> Keys:
    action, token = "AssumeRoleWithWebIdentity", read_token(identity, os.environ)
    parameters = {
        "RoleArn": identity.role_arn,
        "RoleSessionName": "nodesmith",
        "WebIdentityToken": token,
        "DurationSeconds": SESSION_SECONDS,
    }
    client = _client("sts", region, None)
    try:
        granted = _request(client, action, parameters, (token,)).get("Credentials")
    finally:
        client.close()
    if not granted:
        raise NoAnswerError(action, "the reply is not STS's")
    return Keys(granted["AccessKeyId"], granted["SecretAccessKey"], granted["SessionToken"])


@cache
def _session() -> boto3.Session:
    """One for all classes, since EC2's model is large. It knows no profile and no credentials."""
    nothing = (None, None, os.devnull, None)
    core = botocore.session.Session(
        {"profile": (None, None, None, None), "config_file": nothing, "credentials_file": nothing}
    )
    # With AWS_DEFAULTS_MODE=auto, botocore would ask the metadata service where it runs.
    core.set_config_variable("defaults_mode", "legacy")
    core.register_component("credential_provider", CredentialResolver([]))
    return boto3.Session(botocore_session=core)


def _client(service: Literal["ec2", "sts"], region: str, keys: Keys | None) -> Any:
    try:
        with _session_lock:
            return _session().client(
                service,
                region_name=region,
                aws_access_key_id=keys.id if keys else None,
                aws_secret_access_key=keys.secret if keys else None,
                aws_session_token=keys.session_token if keys else None,
                config=_CONFIG if keys else _CONFIG.merge(Config(signature_version=UNSIGNED)),
            )
    except (BotoCoreError, ValueError) as error:
        message = f"the operator's AWS_* variables are unusable: {error}"
        raise DriverError(Code.FAILED_PRECONDITION, message) from None


def _request(client: Any, action: str, parameters: Json, secrets: Iterable[str]) -> Json:
    def redacted(text: object) -> str:
        clean = str(text or "")
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            clean = clean.replace(secret, "[redacted]")
        return clean[:_MAX_DETAIL]

    # No cause is kept: it would bring the unredacted text into logs.
    try:
        reply: Json = getattr(client, xform_name(action))(**parameters)
    except ClientError as error:
        said = error.response.get("Error", {})
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        raise failure(
            action, status, said.get("Code") or "", redacted(said.get("Message"))
        ) from None
    except ParamValidationError as error:
        raise DriverError(Code.INVALID_ARGUMENT, f"{action}: {redacted(error)}") from None
    except (ResponseParserError, KeyError):
        raise NoAnswerError(action, "the reply is not AWS's") from None
    except BotoCoreError as error:
        raise NoAnswerError(action, redacted(error)) from None
    return reply
