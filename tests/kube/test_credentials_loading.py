import codecs
import contextlib
import os
import ssl
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.credentials.proxy import choose_proxy
from nodesmith.kube.credentials.tls import present
from nodesmith.kube.errors import CredentialsError
from nodesmith.runtime.certificates import Authority
from tests.support.kubeconfigs import SERVER, V1, encoded, load, token_of, write_kubeconfig

DAY = timedelta(days=1)
CA = Authority.create("ca")
PAIR = CA.issue("user")
CERTIFICATE = {"client-certificate-data": encoded(PAIR.certificate_pem)}
LOCKED_KEY = serialization.load_pem_private_key(PAIR.key_pem, None).private_bytes(
    serialization.Encoding.PEM,
    serialization.PrivateFormat.PKCS8,
    serialization.BestAvailableEncryption(b"phrase"),
)


@pytest.fixture
def pod(tmp_path):
    (tmp_path / "token").write_text("pod\n")
    (tmp_path / "namespace").write_text("team\n")
    (tmp_path / "ca.crt").write_bytes(CA.certificate_pem)
    return {
        "KUBERNETES_SERVICE_HOST": "::1",
        "KUBERNETES_SERVICE_PORT": "6443",
        "NODESMITH_SERVICE_ACCOUNT_DIR": str(tmp_path),
        "HOME": str(tmp_path),
    }


async def test_the_argument_beats_the_variable_which_beats_home_which_beats_the_pod(tmp_path, pod):
    assert await token_of(await load_credentials(environ=pod)) == "pod"
    write_kubeconfig(tmp_path / ".kube/config", {"token": "home"})
    assert await token_of(await load_credentials(environ=pod)) == "home"
    pod["KUBECONFIG"] = str(write_kubeconfig(tmp_path / "listed", {"token": "listed"}))
    assert await token_of(await load_credentials(environ=pod)) == "listed"
    given = await load_credentials(write_kubeconfig(tmp_path / "x", {"token": "x"}), environ=pod)
    assert (await token_of(given), given.namespace, given.in_cluster) == ("x", "default", False)


async def test_a_pod_knows_its_namespace_and_an_ipv6_server(pod):
    credentials = await load_credentials(environ=pod)
    assert (credentials.namespace, credentials.in_cluster) == ("team", True)
    assert (await credentials.current()).server == "https://[::1]:6443"


async def test_a_pod_without_a_token_is_told_how_to_get_one(tmp_path, pod):
    (tmp_path / "token").unlink()
    with pytest.raises(CredentialsError, match="automountServiceAccountToken"):
        await load_credentials(environ=pod)


async def test_what_was_asked_for_is_never_replaced_by_the_pods_cluster(tmp_path, pod):
    with pytest.raises(CredentialsError, match="absent: No such file"):
        await load_credentials(tmp_path / "absent", environ=pod)
    with pytest.raises(CredentialsError, match="no kubeconfig"):
        await load_credentials(context="prod", environ=pod)
    file = write_kubeconfig(tmp_path / "config", {}, current=False)
    with pytest.raises(CredentialsError, match="--context with one of: main"):
        await load_credentials(file, environ=pod)
    with pytest.raises(CredentialsError, match="no context 'prod'; choose one of: main"):
        await load_credentials(file, "prod", pod)


async def test_no_configuration_is_an_error_and_not_localhost(tmp_path):
    with pytest.raises(CredentialsError, match=rf"no kubeconfig at {tmp_path}/\.kube/config"):
        await load_credentials(environ={"HOME": str(tmp_path)})


async def test_in_a_list_the_first_file_wins_and_paths_belong_to_their_own_file(tmp_path):
    (tmp_path / "empty").write_text("# nothing yet\n")
    (tmp_path / "fresh").write_text("clusters: null\ncontexts: null\nusers: null\n")
    write_kubeconfig(tmp_path / "a/config", {"tokenFile": "token"}, namespace="a", current=False)
    (tmp_path / "a/token").write_text("first")
    write_kubeconfig(tmp_path / "b", {"token": "second"}, namespace="b")
    write_kubeconfig(tmp_path / "c", {"token": "third"}, name="other")
    names = ("absent", "empty", "fresh", "a/config", "b", "c")
    environ = {"KUBECONFIG": ":" + ":".join(str(tmp_path / name) for name in names)}
    credentials = await load_credentials(environ=environ)
    assert (await token_of(credentials), credentials.namespace) == ("first", "a")
    assert await token_of(await load_credentials(context="other", environ=environ)) == "third"


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ({"username": "a", "password": "b:ü"}, f"Basic {encoded('a:b:ü'.encode())}"),
        ({"token": "inline", "tokenFile": "absent"}, "Bearer inline"),
        ({"token": "inline", "tokenFile": "token"}, "Bearer filed"),
        ({"token": "inline", "exec": {"apiVersion": V1, "command": "./absent"}}, "Bearer inline"),
        ({"auth-provider": {"name": "oidc", "config": {"id-token": "id"}}}, "Bearer id"),
        ({}, None),
    ],
)
async def test_a_user_signs_in_as_with_kubectl(tmp_path, user, expected):
    (tmp_path / "token").write_bytes(codecs.BOM_UTF8 + b"filed\r\n")
    access = await (await load(tmp_path, user)).current()
    assert access.headers.get("Authorization") == expected


@pytest.mark.parametrize(
    ("written", "server"),
    [(f"{SERVER}/k8s/c-1/", f"{SERVER}/k8s/c-1"), (f"{SERVER}/", SERVER), (SERVER[8:], SERVER)],
)
async def test_a_server_keeps_its_prefix_but_no_final_slash(tmp_path, written, server):
    assert (await (await load(tmp_path, {}, {"server": written})).current()).server == server


async def test_no_secret_goes_over_plain_http(tmp_path):
    credentials = await load(tmp_path, {"token": "t", "as": "b"}, {"server": "http://127.0.0.1:1"})
    assert (await credentials.current()).headers == {"Impersonate-User": "b"}


async def test_files_saved_on_windows_read_the_same(tmp_path):
    def windows(content):
        return codecs.BOM_UTF8 + content.replace(b"\n", b"\r\n")

    (tmp_path / "ca").write_bytes(windows("# Zürich\n".encode() + CA.certificate_pem))
    (tmp_path / "pair").write_bytes(windows(PAIR.key_pem + PAIR.certificate_pem))
    user = {"token": "t", "client-certificate": "pair", "client-key": "pair"}
    file = write_kubeconfig(tmp_path / "config", user, {"certificate-authority": "ca"})
    file.write_bytes(windows(file.read_bytes()))
    credentials = await load_credentials(file, environ={})
    assert await token_of(credentials) == "t"
    assert len((await credentials.current()).tls.get_ca_certs()) == 1


@pytest.mark.parametrize(
    ("user", "cluster", "cause"),
    [
        ({}, {"server": ""}, "has no server"),
        ({}, {"server": "https://a:hunter2@b"}, "not a server's URL"),
        ({}, {"server": "https://b:port"}, "not a server's URL"),
        ({}, {"proxy-url": "socks5://a:hunter2@127.0.0.1:1"}, "SOCKS"),
        ({}, {"proxy-url": "http://a:hunter2@["}, "not a proxy's URL"),
        ({}, {"certificate-authority": "absent"}, "absent: No such file"),
        ({}, {"certificate-authority-data": "hunter2!"}, "not base64"),
        ({}, {"certificate-authority-data": encoded(b"hunter2")}, "no PEM certificate"),
        ({}, {"certificate-authority-data": encoded(CA.certificate_pem[:99])}, "cut short"),
        ({}, {"certificate-authority": "ca", "insecure-skip-tls-verify": True}, "both set"),
        ({"token": "hunter2\nX-Other: 1"}, {}, "one line"),
        ({"token": ["hunter2"]}, {}, "token"),
        ({"token": "hunter2", "username": "a"}, {}, "both set"),
        ({"tokenFile": "."}, {}, "Is a directory"),
        (CERTIFICATE, {}, "no client-key"),
        ({**CERTIFICATE, "client-key-data": encoded(CA.key_pem)}, {}, "does not belong"),
        ({**CERTIFICATE, "client-key-data": encoded(b"hunter2")}, {}, "not usable PEM"),
        ({**CERTIFICATE, "client-key-data": encoded(LOCKED_KEY)}, {}, "is encrypted"),
        ({"as-groups": ["a"]}, {}, "need a user"),
        ({"as": "a", "as-groups": ["b", "c"]}, {}, "several groups"),
        ({"as": "a\r\nb"}, {}, "control character"),
        ({"auth-provider": {"name": "gcp"}}, {}, "use an exec plugin"),
        ({"exec": {"apiVersion": V1}}, {}, "no command"),
        ({"exec": {"apiVersion": f"{V1}alpha1", "command": "x"}}, {}, "v1beta1"),
    ],
)
async def test_a_mistake_names_file_and_cause_but_no_secret(tmp_path, user, cluster, cause):
    with pytest.raises(CredentialsError, match=cause) as caught:
        await load(tmp_path, user, cluster)
    assert str(tmp_path / "config") in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "content",
    [
        b'users:\n- user: {token: "hunter2',
        b"users:\n- user:\n    token: hunter2: x",
        b"hunter2",
        b"\xff\x00hunter2",
        b"users: [{name: a}, {name: a}]",
        (
            b"current-context: a\nclusters: [{name: a, cluster: {server: b}}]\n"
            b"contexts: [{name: a, context: {cluster: a, user: absent}}]"
        ),
    ],
)
async def test_a_broken_file_is_named_but_not_quoted(tmp_path, content):
    (tmp_path / "config").write_bytes(content)
    with pytest.raises(CredentialsError, match=f"{tmp_path}/config") as caught:
        await load_credentials(tmp_path / "config", environ={})
    assert "hunter2" not in str(caught.value)


async def test_secrets_stay_out_of_repr(tmp_path):
    credentials = await load(tmp_path, {"token": "hunter2"}, {"proxy-url": "http://a:hunter2@b"})
    assert "hunter2" not in repr(await credentials.current()) + repr(vars(credentials))


@pytest.mark.parametrize("memory_files", [True, False])
async def test_no_key_is_left_in_a_temporary_file(tmp_path, monkeypatch, memory_files):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    if not memory_files:
        monkeypatch.delattr(os, "memfd_create", raising=False)
    await load(tmp_path, {**CERTIFICATE, "client-key-data": encoded(PAIR.key_pem)})
    assert list(tmp_path.iterdir()) == [tmp_path / "config"]


async def test_an_old_ca_without_key_usage_or_identifiers_is_accepted(tmp_path):
    key = serialization.load_pem_private_key(CA.key_pem, None)
    name, now = x509.Name.from_rfc4514_string("CN=old"), datetime.now(UTC)
    old = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - DAY, now + DAY)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    pair = Authority.load(old, CA.key_pem).issue("api", hosts=["api"])
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    present(serving, pair.certificate_pem, pair.key_pem)
    credentials = await load(tmp_path, {}, {"certificate-authority-data": encoded(old)})
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = (await credentials.current()).tls.wrap_bio(down, up, server_hostname="api")
    for side in (client, serving.wrap_bio(up, down, server_side=True)) * 2:
        with contextlib.suppress(ssl.SSLWantReadError):
            side.do_handshake()
    assert client.getpeercert()["subjectAltName"] == (("DNS", "api"),)


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("api.example", "", False),
        ("api.example", "*", True),
        ("api.example", "other, EXAMPLE", True),
        ("api.example", "ample,,", False),
        ("api.example", ".api.example", False),
        ("api.example", "*.example", True),
        ("api.example", "api.example:443", True),
        ("api.example:6443", "api.example:443", False),
        ("192.0.2.1", "bad/rule,192.0.2.0/24", True),
        ("192.0.2.1", "2.1,2001:db8::/32", False),
        ("[2001:db8::1]", "2001:db8::/32", True),
        ("[2001:db8::443]", "2001:db8:0::443", True),
        ("[2001:db8::1]", "[2001:db8::1]:443", True),
        ("localhost", "", True),
        ("127.0.0.2", "", True),
    ],
)
def test_no_proxy_means_what_it_means_to_kubectl(host, no_proxy, direct):
    environ = {"https_proxy": "proxy:3128", "HTTP_PROXY": "other", "NO_PROXY": no_proxy}
    assert choose_proxy(f"https://{host}", "", environ) == (None if direct else "http://proxy:3128")
    assert choose_proxy(f"https://{host}", "http://own", environ) == "http://own"


def test_importing_loads_no_heavy_library():
    code = "import sys, nodesmith.kube.credentials; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"cryptography", "aiohttp"} & set(loaded)
