"""What one context of a kubeconfig means: a pure decision that reads no file."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from nodesmith.kube.credentials.connection import Connection, Material, Plugin, server_url
from nodesmith.kube.credentials.kubeconfig import Cluster, Entry, Exec, Kubeconfig, User
from nodesmith.kube.credentials.proxy import choose_proxy
from nodesmith.kube.errors import CredentialsError
from nodesmith.kube.meta import Json

_PLUGIN_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
_PLUGIN_EXTENSION = "client.authentication.k8s.io/exec"


def context_connection(config: Kubeconfig, name: str, environ: Mapping[str, str]) -> Connection:
    context = config.find(config.contexts, "context", name).section
    cluster = config.find(config.clusters, "cluster", context.cluster)
    # kubectl goes on without a user that it cannot find, and the mistake then looks like RBAC.
    user = config.find(config.users, "user", context.user) if context.user else None
    origin = f"{config}, context {name!r}"
    try:
        connection = _reach(cluster, origin, environ)
        if user is None:
            return connection
        connection = replace(connection, impersonation=_impersonation(user.section))
        # As with kubectl, no secret is sent in the clear.
        if connection.server.startswith("http:"):
            return connection
        return _sign_in(connection, user, cluster.section, environ)
    except CredentialsError as error:
        raise CredentialsError(f"{origin}: {error}") from None


def _reach(entry: Entry[Cluster], origin: str, environ: Mapping[str, str]) -> Connection:
    cluster = entry.section
    if not cluster.server:
        raise CredentialsError("the cluster has no server; add its URL")
    server = server_url(
        cluster.server if "://" in cluster.server else f"https://{cluster.server}", "server"
    )
    authority = _material(
        "certificate-authority",
        cluster.certificate_authority,
        cluster.certificate_authority_data,
        entry.file,
    )
    if authority and cluster.insecure_skip_tls_verify:
        raise _both("certificate-authority", "insecure-skip-tls-verify")
    return Connection(
        origin=origin,
        server=server,
        server_name=(cluster.tls_server_name or None) if server.startswith("https:") else None,
        proxy=choose_proxy(server, cluster.proxy_url, environ),
        insecure=cluster.insecure_skip_tls_verify,
        authority=authority,
    )


def _sign_in(
    connection: Connection, entry: Entry[User], cluster: Cluster, environ: Mapping[str, str]
) -> Connection:
    user, file = entry.section, entry.file
    certificate = _material(
        "client-certificate", user.client_certificate, user.client_certificate_data, file
    )
    key = _material("client-key", user.client_key, user.client_key_data, file)
    if certificate and not key:
        raise CredentialsError("client-certificate has no client-key; add it")
    if (user.token or user.token_file) and (user.username or user.password):
        raise _both("a token", "a username or password")
    if user.exec and user.auth_provider:
        raise _both("exec", "auth-provider")
    connection = replace(
        connection,
        certificate=certificate,
        key=key,
        token=user.token or _provider_token(user),
        token_file=file.parent / user.token_file if user.token_file else None,
        basic=f"{user.username}:{user.password}" if user.username else "",
    )
    # Any other credential takes the plugin's place.
    if user.exec and connection.anonymous:
        return replace(connection, plugin=_plugin(user.exec, file, cluster, environ))
    return connection


def _provider_token(user: User) -> str:
    """Return the token that kubectl's OIDC provider saved. Refreshing it would mean writing."""
    provider = user.auth_provider
    if provider is None:
        return ""
    if provider.name == "oidc" and (token := (provider.config or {}).get("id-token")):
        return token
    raise CredentialsError(
        f"signing in through auth-provider {provider.name!r} is not supported; use an exec plugin"
    )


def _plugin(spec: Exec, file: Path, cluster: Cluster, environ: Mapping[str, str]) -> Plugin:
    if not spec.command:
        raise CredentialsError("exec has no command; name the plugin to run")
    if spec.api_version not in _PLUGIN_VERSIONS:
        raise CredentialsError(
            f"exec has apiVersion {spec.api_version!r}; use {' or '.join(_PLUGIN_VERSIONS)}"
        )
    return Plugin(
        api_version=spec.api_version,
        # A bare name is looked up in PATH.
        command=str(file.parent / spec.command) if "/" in spec.command else spec.command,
        args=tuple(spec.args or ()),
        environ={**environ, **{variable.name: variable.value for variable in spec.env or ()}},
        interactive_mode=spec.interactive_mode,
        install_hint=spec.install_hint.strip(),
        cluster=_cluster_info(cluster) if spec.provide_cluster_info else None,
    )


def _cluster_info(cluster: Cluster) -> Json:
    extensions = {each.name: each.extension for each in cluster.extensions or ()}
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
        "config": extensions.get(_PLUGIN_EXTENSION),
    }
    return {name: value for name, value in info.items() if value}


def _impersonation(user: User) -> tuple[tuple[str, str], ...]:
    headers = [("Impersonate-Uid", user.as_uid)] if user.as_uid else []
    headers += [("Impersonate-Group", group) for group in user.as_groups or ()]
    for key, values in (user.as_user_extra or {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if user.as_user:
        headers.insert(0, ("Impersonate-User", user.as_user))
    elif headers:
        raise CredentialsError("as-uid, as-groups and as-user-extra need a user; add `as`")
    # The server reads a list only from a repeated header, which an Access cannot hold.
    if len({name.lower() for name, _ in headers}) < len(headers):
        raise CredentialsError(
            "impersonating several groups, or several values of one extra, is not supported; "
            "keep one"
        )
    if not all(value.isprintable() and value.strip() for _, value in headers):
        raise CredentialsError("a name to impersonate is blank or has a control character; fix it")
    return tuple(headers)


def _material(setting: str, path: str, data: str, kubeconfig: Path) -> Material | None:
    if path and data:
        raise _both(setting, f"{setting}-data")
    if path:
        return kubeconfig.parent / path
    try:
        return base64.b64decode("".join(data.split()), validate=True) or None
    except ValueError:
        raise CredentialsError(f"{setting}-data is not base64; encode the PEM file") from None


def _both(one: str, other: str) -> CredentialsError:
    return CredentialsError(f"{one} and {other} are both set; remove one")
