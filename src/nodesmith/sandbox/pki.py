"""The keys, certificates and kubeconfigs of one sandbox."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from nodesmith.kube.meta import Json
from nodesmith.runtime.certificates import Authority
from nodesmith.sandbox.process import write_private

LOOPBACK = "127.0.0.1"


class KeyFiles(NamedTuple):
    certificate: Path
    key: Path


class Pki:
    """One CA, which both the API server and its clients trust, and the files that go with it."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(mode=0o700, exist_ok=True)
        self.directory = directory
        self.authority = Authority.create("nodesmith-sandbox")
        self.ca_file = self.client_ca_file = write_private(
            directory / "ca.crt", self.authority.certificate_pem
        )
        self.ca_key_file = write_private(directory / "ca.key", self.authority.key_pem)
        self.admin_token = secrets.token_urlsafe()
        self.tokens_file = write_private(
            directory / "tokens.csv", f"{self.admin_token},admin,admin,system:masters\n".encode()
        )
        self.api_server = self.issue("kube-apiserver")
        self.token_signer = self.issue("service-accounts")

    def issue(self, user: str, groups: Sequence[str] = (), host: str = LOOPBACK) -> KeyFiles:
        """Write a pair that signs in as `user`, and can also serve as `host`."""
        pair = self.authority.issue(user, organizations=groups, hosts=[host, "localhost"])
        stem = secrets.token_hex(8)
        return KeyFiles(
            write_private(self.directory / f"{stem}.crt", pair.certificate_pem),
            write_private(self.directory / f"{stem}.key", pair.key_pem),
        )

    def write_kubeconfig(
        self, path: Path, url: str, user: Json, namespace: str = "default"
    ) -> Path:
        """Write a kubeconfig in which `user` is the only user's credentials."""
        cluster = {"server": url, "certificate-authority": str(self.ca_file)}
        context = {"cluster": "sandbox", "user": "sandbox", "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": user}],
            "contexts": [{"name": "sandbox", "context": context}],
        }
        return write_private(path, msgspec.yaml.encode(config))
