"""Choosing between a kubeconfig and the pod's own account, in kubectl's order."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from nodesmith.kube.credentials import pod
from nodesmith.kube.credentials.access import Credentials
from nodesmith.kube.credentials.connection import Connection
from nodesmith.kube.credentials.context import context_connection
from nodesmith.kube.credentials.kubeconfig import Kubeconfig, read_kubeconfig
from nodesmith.kube.credentials.renewal import RenewingCredentials
from nodesmith.kube.errors import CredentialsError


async def load_credentials(
    kubeconfig: Path | None = None,
    context: str | None = None,
    environ: Mapping[str, str] = os.environ,
    server: str = "",
) -> Credentials:
    """Find the cluster and obtain credentials for it, or raise CredentialsError.

    The files read are `kubeconfig`, else those in KUBECONFIG, else ~/.kube/config. A pod's own
    account serves if they select no context and neither argument was given. `server`
    replaces the address in either.
    """
    environ = dict(environ)
    files = [kubeconfig.absolute()] if kubeconfig else _default_files(environ)  # noqa: ASYNC240

    def read() -> Kubeconfig:
        return read_kubeconfig(files if kubeconfig else filter(_may_exist, files))

    def aimed(connection: Connection) -> Connection:
        return replace(connection, server=server) if server else connection

    config = await asyncio.to_thread(read)
    # The name is fixed here, so that `kubectl config use-context` cannot move us.
    name = context or config.current_context
    if name and config.files:
        return await RenewingCredentials.start(
            aimed(context_connection(config, name, environ)),
            lambda: aimed(context_connection(read(), name, environ)),
            namespace=config.contexts[name].section.namespace or "default",
            in_cluster=False,
        )
    if kubeconfig or context or not pod.in_pod(environ):
        raise _nothing_selected(config, files)
    pod.require_service_account(environ)
    connection = aimed(pod.pod_connection(environ))
    return await RenewingCredentials.start(
        connection, lambda: connection, namespace=pod.pod_namespace(environ), in_cluster=True
    )


def _default_files(environ: Mapping[str, str]) -> list[Path]:
    if listed := environ.get("KUBECONFIG"):
        return [Path(name).absolute() for name in listed.split(os.pathsep) if name]
    return [Path(home, ".kube", "config").absolute()] if (home := environ.get("HOME")) else []


def _may_exist(file: Path) -> bool:
    """Say no only if the file is surely absent: an unreadable one must be reported."""
    try:
        file.stat()
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True


def _nothing_selected(config: Kubeconfig, files: Sequence[Path]) -> CredentialsError:
    if config.contexts:
        return CredentialsError(
            f"{config} has no current-context; "
            f"pass --context with one of: {', '.join(sorted(config.contexts))}"
        )
    if config.files:
        found = f"{config} has no contexts"
    else:
        found = "there is no kubeconfig" + (f" at {':'.join(map(str, files))}" if files else "")
    return CredentialsError(f"{found}; name a cluster's with --kubeconfig or KUBECONFIG")
