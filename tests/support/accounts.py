"""Signing in as a ServiceAccount."""

import contextlib

from nodesmith.kube.client import Client
from nodesmith.kube.credentials import load_credentials


def account_kubeconfig(plane, account, pod=None):
    """Write a kubeconfig with a token of that account, bound to a pod if one is named."""
    bound = ["--bound-object-kind=Pod", f"--bound-object-name={pod}"] if pod else []
    token = plane.kubectl("create", "token", account.name, "-n", account.namespace, *bound)
    path = plane.directory / f"{account.namespace}-{account.name}-{pod}.kubeconfig"
    return plane.pki.write_kubeconfig(path, plane.url, {"token": token.strip()})


@contextlib.asynccontextmanager
async def signed_in(plane, account, pod=None):
    async with Client(await load_credentials(account_kubeconfig(plane, account, pod))) as client:
        yield client
