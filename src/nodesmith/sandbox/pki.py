"""The keys, certificates and kubeconfigs of one sandbox."""

import secrets
from datetime import timedelta
from pathlib import Path

import msgspec
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from nodesmith.kube.meta import Json, now
from nodesmith.sandbox.process import write_private


class Pki:
    """Writes what the API server needs to know its clients into a private folder."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(mode=0o700, exist_ok=True)
        self.directory = directory
        self.ca_file = directory / "apiserver.crt"
        self.admin_token = secrets.token_urlsafe()
        self.tokens_file = write_private(
            directory / "tokens.csv", f"{self.admin_token},admin,admin,system:masters\n".encode()
        )
        self.signing_key_file = write_private(directory / "accounts.key", _pem(_new_key()))
        key = _new_key()
        name = x509.Name.from_rfc4514_string("CN=nodesmith-sandbox")
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
            .not_valid_before(now() - timedelta(hours=1))
            .not_valid_after(now() + timedelta(days=365))
            .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
            .sign(key, hashes.SHA256())
        )
        self.client_ca_file = write_private(
            directory / "ca.crt", certificate.public_bytes(serialization.Encoding.PEM)
        )
        write_private(directory / "ca.key", _pem(key))

    def write_kubeconfig(self, path: Path, url: str, user: Json) -> Path:
        """Write a kubeconfig in which `user` is the only user's credentials."""
        cluster = {"server": url, "certificate-authority": str(self.ca_file)}
        context = {"cluster": "sandbox", "user": "sandbox", "namespace": "default"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": user}],
            "contexts": [{"name": "sandbox", "context": context}],
        }
        return write_private(path, msgspec.yaml.encode(config))


def _new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
