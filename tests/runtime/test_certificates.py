import contextlib
import ssl
from datetime import timedelta

import pytest
from cryptography import x509

from nodesmith.errors import InputError
from nodesmith.kube.credentials.tls import present
from nodesmith.runtime.certificates import Authority

CA = Authority.create("ca")
LEAF = CA.issue("leaf")


def handshake(server_pair, client_pair, host):
    """Shake hands in memory, strictly on both sides, and return the client's subject."""

    def context(protocol, pair):
        made = ssl.SSLContext(protocol)
        made.verify_mode = ssl.CERT_REQUIRED
        made.verify_flags |= ssl.VERIFY_X509_STRICT
        made.load_verify_locations(cadata=CA.certificate_pem.decode())
        present(made, pair.certificate_pem, pair.key_pem)
        return made

    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = context(ssl.PROTOCOL_TLS_CLIENT, client_pair).wrap_bio(down, up, server_hostname=host)
    server = context(ssl.PROTOCOL_TLS_SERVER, server_pair).wrap_bio(up, down, server_side=True)
    for side in (client, server) * 3:
        with contextlib.suppress(ssl.SSLWantReadError):
            side.do_handshake()
    return [value for ((_, value),) in server.getpeercert()["subject"]]


@pytest.mark.parametrize("host", ["results.example", "127.0.0.1", "::1"])
def test_pairs_pass_strict_verification_also_from_a_reloaded_authority(host):
    server = CA.issue("server", hosts=["results.example", "127.0.0.1", "::1"])
    client = Authority.load(CA.certificate_pem, CA.key_pem).issue("ada", organizations=["a", "b"])
    assert handshake(server, client, host) == ["a", "b", "ada"]


@pytest.mark.parametrize(
    ("server", "client", "cause"),
    [
        (CA.issue("host"), LEAF, "purpose"),
        (CA.issue("host", hosts=["other"]), LEAF, "mismatch"),
        (CA.issue("s", hosts=["host"]), CA.issue("c", lifetime=timedelta(hours=-1)), "expired"),
        (CA.issue("s", hosts=["host"]), Authority.create("ca").issue("c"), "issuer"),
    ],
)
def test_a_pair_is_good_only_for_what_it_was_issued_for(server, client, cause):
    with pytest.raises(ssl.SSLCertVerificationError, match=cause):
        handshake(server, client, "host")


def test_a_certificate_never_outlives_its_authority():
    brief = Authority.create("brief", lifetime=timedelta(hours=1))
    own, issued = map(
        x509.load_pem_x509_certificate, (brief.certificate_pem, brief.issue("a").certificate_pem)
    )
    assert issued.not_valid_after_utc == own.not_valid_after_utc


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: Authority.load(b"", CA.key_pem), "PEM certificate"),
        (lambda: Authority.load(CA.certificate_pem, LEAF.key_pem), "does not belong"),
        (lambda: Authority.load(LEAF.certificate_pem, LEAF.key_pem), "not that of a CA"),
        (lambda: Authority.create("old", lifetime=timedelta(days=-1)).issue("a"), "expired"),
        (lambda: CA.issue("a" * 65), "cannot name"),
        (lambda: CA.issue("a", hosts=["zürich"]), "ASCII"),
    ],
)
def test_bad_input_is_refused_with_its_cause(attempt, cause):
    with pytest.raises(InputError, match=cause):
        attempt()


def test_a_key_stays_out_of_repr():
    assert "PRIVATE" not in repr(LEAF)
