"""The connection that Kubernetes gives a pod: two variables and a folder of files."""

from collections.abc import Mapping
from pathlib import Path

from nodesmith.kube.credentials.connection import Connection, read, server_url
from nodesmith.kube.credentials.proxy import choose_proxy
from nodesmith.kube.errors import CredentialsError

_STANDARD_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount"


def in_pod(environ: Mapping[str, str]) -> bool:
    return bool(environ.get("KUBERNETES_SERVICE_HOST") and environ.get("KUBERNETES_SERVICE_PORT"))


def pod_connection(environ: Mapping[str, str]) -> Connection:
    host, port = environ["KUBERNETES_SERVICE_HOST"], environ["KUBERNETES_SERVICE_PORT"]
    if ":" in host:
        host = f"[{host.strip('[]')}]"
    server = server_url(f"https://{host}:{port}", "KUBERNETES_SERVICE_HOST with its port")
    folder = _folder(environ)
    return Connection(
        origin="the pod's service account",
        server=server,
        proxy=choose_proxy(server, "", environ),
        authority=folder / "ca.crt",
        token_file=folder / "token",
    )


def require_service_account(environ: Mapping[str, str]) -> None:
    folder = _folder(environ)
    try:
        (folder / "token").stat()
    except OSError as error:
        raise CredentialsError(
            f"this looks like a pod, but {folder} has no token ({error.strerror}); "
            "set automountServiceAccountToken: true, or give a kubeconfig"
        ) from error


def pod_namespace(environ: Mapping[str, str]) -> str:
    if namespace := environ.get("POD_NAMESPACE"):
        return namespace
    file = _folder(environ) / "namespace"
    if not file.exists():
        return "default"
    return read(file, "namespace file").decode(errors="replace").strip() or "default"


def _folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("NODESMITH_SERVICE_ACCOUNT_DIR") or _STANDARD_FOLDER).absolute()
