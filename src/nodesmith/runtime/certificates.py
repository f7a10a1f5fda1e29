"""A small certificate authority, for parties that need to trust only each other."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Self

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from nodesmith.errors import InputError

_Key = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
# A new certificate must be valid on a machine whose clock is behind ours.
_CLOCK_SKEW = timedelta(minutes=5)
_USAGES = (ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH)


@dataclass(frozen=True)
class KeyPair:
    certificate_pem: bytes
    key_pem: bytes = field(repr=False)


class Authority:
    """Issues P-256 certificates that pass strict X.509 verification."""

    def __init__(self, certificate: x509.Certificate, key: _Key) -> None:
        self._certificate = certificate
        self._key = key

    @classmethod
    def create(cls, name: str, *, lifetime: timedelta = timedelta(days=3650)) -> Self:
        key = ec.generate_private_key(ec.SECP256R1())
        subject = _subject(name, ())
        certificate = (
            _draft(subject, key, datetime.now(UTC) + lifetime, authority=True)
            .issuer_name(subject)
            .sign(key, hashes.SHA256())
        )
        return cls(certificate, key)

    @classmethod
    def load(cls, certificate_pem: bytes, key_pem: bytes) -> Self:
        try:
            certificate = x509.load_pem_x509_certificate(certificate_pem)
            key = serialization.load_pem_private_key(key_pem, password=None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            raise InputError("a CA needs a PEM certificate and an unencrypted PEM key") from None
        name = certificate.subject.rfc4514_string()
        if not isinstance(key, _Key):
            raise InputError(f"the key of CA {name} is neither ECDSA nor RSA")
        if key.public_key() != certificate.public_key():
            raise InputError(f"the key does not belong to the certificate of CA {name}")
        values = (extension.value for extension in certificate.extensions)
        if not any(isinstance(value, x509.BasicConstraints) and value.ca for value in values):
            raise InputError(f"the certificate {name} is not that of a CA")
        return cls(certificate, key)

    @property
    def certificate_pem(self) -> bytes:
        return self._certificate.public_bytes(serialization.Encoding.PEM)

    @property
    def key_pem(self) -> bytes:
        return _key_pem(self._key)

    def issue(
        self,
        common_name: str,
        *,
        organizations: Sequence[str] = (),
        hosts: Sequence[str] = (),
        lifetime: timedelta = timedelta(days=365),
    ) -> KeyPair:
        """Return a client's pair, which can also serve `hosts` (names or addresses) if given.

        Kubernetes reads the common name as the user and the organizations as the groups. The
        certificate never outlives the authority.
        """
        last_moment = self._certificate.not_valid_after_utc
        now = datetime.now(UTC)
        if last_moment <= now:
            name = self._certificate.subject.rfc4514_string()
            raise InputError(f"CA {name} expired on {last_moment:%Y-%m-%d}; create a new one")
        key = ec.generate_private_key(ec.SECP256R1())
        subject = _subject(common_name, organizations)
        draft = (
            _draft(subject, key, min(now + lifetime, last_moment), authority=False)
            .issuer_name(self._certificate.subject)
            .add_extension(self._identifier(), critical=False)
            .add_extension(x509.ExtendedKeyUsage(_USAGES if hosts else _USAGES[:1]), critical=False)
        )
        if hosts:
            names = x509.SubjectAlternativeName([_host(host) for host in hosts])
            draft = draft.add_extension(names, critical=False)
        certificate = draft.sign(self._key, hashes.SHA256())
        return KeyPair(certificate.public_bytes(serialization.Encoding.PEM), _key_pem(key))

    def _identifier(self) -> x509.AuthorityKeyIdentifier:
        # A CA made elsewhere may derive its identifier in another way, and the two must be equal.
        for extension in self._certificate.extensions:
            if isinstance(own := extension.value, x509.SubjectKeyIdentifier):
                return x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(own)
        return x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())


def _draft(
    subject: x509.Name, key: _Key, expiry: datetime, *, authority: bool
) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=authority,
        crl_sign=authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(min(datetime.now(UTC), expiry) - _CLOCK_SKEW)
        .not_valid_after(expiry)
        .add_extension(x509.BasicConstraints(authority, 0 if authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _subject(common_name: str, organizations: Sequence[str]) -> x509.Name:
    try:
        groups = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, name) for name in organizations]
        return x509.Name([*groups, x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
    except ValueError as error:
        raise InputError(f"{common_name!r} cannot name a certificate: {error}") from None


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        if not (host and host.isascii()):
            raise InputError(f"{host!r} is neither an address nor an ASCII host name") from None
        return x509.DNSName(host)


def _key_pem(key: _Key) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
