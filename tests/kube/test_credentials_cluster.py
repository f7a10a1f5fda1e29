"""Each way of signing in, as the real API server sees it."""

import asyncio
import contextlib
import json

import pytest

from nodesmith.kube.client import Client
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.errors import TransportError, UnauthorizedError
from nodesmith.runtime.certificates import Authority
from tests.support.kubeconfigs import Clock, ScriptedPlugin, encoded, load, write_kubeconfig


@pytest.fixture
def target(cluster):
    return {"server": cluster.url, "certificate-authority": str(cluster.pki.ca_file)}


@pytest.fixture
def admin(cluster):
    return {"token": cluster.pki.admin_token}


@pytest.fixture
def signer(cluster):
    file = cluster.pki.client_ca_file
    return Authority.load(file.read_bytes(), file.with_suffix(".key").read_bytes())


async def who(client):
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
    return json.loads(await client.request("POST", path, body=review))["status"]["userInfo"]


async def name_of(credentials):
    async with Client(credentials) as client:
        return (await who(client))["username"]


async def test_a_certificate_in_the_kubeconfig_gives_user_and_groups(tmp_path, target, signer):
    pair = signer.issue("ada", organizations=["ops", "dev"])
    user = {
        "client-certificate-data": encoded(pair.certificate_pem),
        "client-key-data": encoded(pair.key_pem),
    }
    async with Client(await load(tmp_path, user, target)) as client:
        seen = await who(client)
    assert (seen["username"], seen["groups"]) == ("ada", ["ops", "dev", "system:authenticated"])


async def test_renewed_certificate_files_are_used_once_both_are_there(
    tmp_path, target, signer, monkeypatch
):
    clock = Clock(monkeypatch)
    old, new = signer.issue("old"), signer.issue("new")
    (tmp_path / "crt").write_bytes(old.certificate_pem)
    (tmp_path / "key").write_bytes(old.key_pem)
    user = {"client-certificate": "crt", "client-key": "key"}
    async with Client(await load(tmp_path, user, target)) as client:
        (tmp_path / "crt").write_bytes(new.certificate_pem)
        clock.advance()
        assert (await who(client))["username"] == "old"
        (tmp_path / "key").write_bytes(new.key_pem)
        clock.advance()
        assert (await who(client))["username"] == "new"


async def test_a_refused_plugin_token_is_replaced_within_the_request(tmp_path, target, signer):
    plugin = ScriptedPlugin(tmp_path)
    plugin.issues(token="revoked")
    async with Client(await load(tmp_path, plugin.user(), target)) as client:
        pair = signer.issue("ada")
        plugin.issues(
            clientCertificateData=pair.certificate_pem.decode(), clientKeyData=pair.key_pem.decode()
        )
        seen = await asyncio.gather(*(who(client) for _ in range(10)))
    assert ({each["username"] for each in seen}, plugin.runs) == ({"ada"}, 2)


async def test_a_refusal_stands_until_the_kubeconfig_is_corrected(tmp_path, target, admin):
    async with Client(await load(tmp_path, {"token": "wrong"}, target)) as client:
        with pytest.raises(UnauthorizedError):
            await who(client)
        written = write_kubeconfig(tmp_path / "config", admin, target).read_bytes()
        assert (await who(client))["username"] == "admin"
    assert (tmp_path / "config").read_bytes() == written


async def test_a_pod_follows_its_token_and_its_ca(tmp_path, cluster, namespace, monkeypatch):
    clock = Clock(monkeypatch)
    cluster.kubectl("-n", namespace, "create", "serviceaccount", "agent")
    (tmp_path / "token").write_text("expired")
    (tmp_path / "ca.crt").write_bytes(Authority.create("retired").certificate_pem)
    environ = {
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(cluster.port),
        "NODESMITH_SERVICE_ACCOUNT_DIR": str(tmp_path),
    }
    async with Client(await load_credentials(environ=environ)) as client:
        with pytest.raises(TransportError, match="not trusted"):
            await who(client)
        (tmp_path / "ca.crt").write_bytes(cluster.pki.ca_file.read_bytes())
        clock.advance()
        with pytest.raises(UnauthorizedError):
            await who(client)
        (tmp_path / "token").write_text(
            cluster.kubectl("-n", namespace, "create", "token", "agent")
        )
        assert (await who(client))["username"] == f"system:serviceaccount:{namespace}:agent"


async def test_impersonation_is_honoured(tmp_path, target, admin):
    user = {"as": "zoë", "as-uid": "7", "as-groups": ["a,b"], "as-user-extra": {"x.io/y": ["z"]}}
    async with Client(await load(tmp_path, admin | user, target)) as client:
        assert await who(client) == {
            "username": "zoë",
            "uid": "7",
            "groups": ["a,b", "system:authenticated"],
            "extra": {"x.io/y": ["z"]},
        }


async def test_the_server_must_prove_its_name_unless_that_is_waived(tmp_path, target, admin):
    named = await load(tmp_path / "a", admin, target | {"tls-server-name": "localhost"})
    assert await name_of(named) == "admin"
    for refused in (target | {"tls-server-name": "other"}, {"server": target["server"]}):
        with pytest.raises(TransportError, match="not trusted"):
            await name_of(await load(tmp_path / "b", admin, refused))
    waived = {"server": target["server"], "insecure-skip-tls-verify": True}
    assert await name_of(await load(tmp_path / "c", admin, waived)) == "admin"


async def test_a_proxy_gets_its_password_and_never_our_token(tmp_path, cluster, target, admin):
    heads = []

    async def copy(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)

    async def tunnel(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", cluster.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async with asyncio.TaskGroup() as tasks:
        proxy = await asyncio.start_server(lambda *s: tasks.create_task(tunnel(*s)), "127.0.0.1", 0)
        with contextlib.closing(proxy):
            url = f"http://me:secret@127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
            credentials = await load(tmp_path, admin, target | {"proxy-url": url})
            assert await name_of(credentials) == "admin"
    [head] = heads
    assert encoded(b"me:secret") in head
    assert admin["token"] not in head
