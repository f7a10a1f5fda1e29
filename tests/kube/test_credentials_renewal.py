import asyncio
import json
import os
import pty
import sys

import pytest

from nodesmith.kube.credentials import plugin as plugin_module
from nodesmith.kube.credentials import renewal
from nodesmith.kube.errors import CredentialsError
from nodesmith.runtime.certificates import Authority
from tests.support.kubeconfigs import (
    SERVER,
    V1,
    Clock,
    ScriptedPlugin,
    encoded,
    load,
    token_of,
    write_kubeconfig,
)
from tests.support.processes import is_alive
from tests.support.waiting import eventually

HANG = "sleep 600 & echo $! > child.new; mv child.new child; wait"


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture
def plugin(tmp_path):
    return ScriptedPlugin(tmp_path)


async def child_ends(folder):
    child = int((folder / "child").read_text())
    return await eventually(lambda: not is_alive(child))


@pytest.mark.parametrize("step", [renewal.RECHECK_SECONDS, -3600])
async def test_a_token_file_is_reread_and_the_connections_are_kept(tmp_path, clock, step):
    (tmp_path / "token").write_text("old")
    credentials = await load(tmp_path, {"tokenFile": "token"})
    before = await credentials.current()
    (tmp_path / "token").write_text("new")
    assert await credentials.current() is before
    clock.advance(step)
    assert await token_of(credentials) == "new"
    assert (await credentials.current()).tls is before.tls


@pytest.mark.parametrize("name", ["token", "ca", "certificate", "key", "config"])
async def test_a_file_caught_half_written_or_missing_changes_nothing(tmp_path, clock, name):
    authority = Authority.create("ca")
    pair = authority.issue("user")
    (tmp_path / "token").write_text("t")
    (tmp_path / "ca").write_bytes(authority.certificate_pem)
    (tmp_path / "certificate").write_bytes(pair.certificate_pem)
    (tmp_path / "key").write_bytes(pair.key_pem)
    user = {"tokenFile": "token", "client-certificate": "certificate", "client-key": "key"}
    credentials = await load(tmp_path, user, {"certificate-authority": "ca"})
    before = await credentials.current()
    file = tmp_path / name
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    clock.advance()
    assert await credentials.current() is before
    file.unlink()
    await credentials.refused(before)
    assert await credentials.current() == before


async def test_a_token_beside_a_token_file_never_comes_back(tmp_path, clock):
    credentials = await load(tmp_path, {"token": "inline", "tokenFile": "token"})
    (tmp_path / "token").write_text("filed")
    clock.advance()
    assert await token_of(credentials) == "filed"
    (tmp_path / "token").unlink()
    clock.advance()
    assert await token_of(credentials) == "filed"


async def test_a_changed_current_context_does_not_move_us(tmp_path, clock):
    credentials = await load(tmp_path, {"token": "old"})
    file = write_kubeconfig(tmp_path / "config", {"token": "new"})
    file.write_text(file.read_text().replace("current-context: main", "current-context: other"))
    clock.advance()
    assert await token_of(credentials) == "new"
    write_kubeconfig(file, {"token": "other"}, {"server": f"{SERVER}/other"}, name="other")
    clock.advance()
    assert (await token_of(credentials), (await credentials.current()).server) == ("new", SERVER)


@pytest.mark.parametrize(
    ("user", "cluster"),
    [
        ({"token": "other"}, {"server": f"{SERVER}/other"}),
        ({"token": "other"}, {"tls-server-name": "other"}),
        ({"token": "other"}, {"proxy-url": "http://127.0.0.1:1"}),
        ({}, {}),
    ],
)
async def test_a_context_that_leads_elsewhere_or_is_emptied_is_ignored(tmp_path, user, cluster):
    credentials = await load(tmp_path, {"token": "old"})
    before = await credentials.current()
    write_kubeconfig(tmp_path / "config", user, cluster)
    await credentials.refused(before)
    assert await credentials.current() == before


@pytest.mark.parametrize("version", [V1, f"{V1}beta1"])
async def test_a_plugin_gets_its_arguments_environment_and_cluster(tmp_path, plugin, version):
    plugin.issues(
        token="t", version=version, first='printf "%s\\n" "$1" "$A" "$KUBERNETES_EXEC_INFO" > seen'
    )
    authority = Authority.create("ca").certificate_pem
    (tmp_path / "ca").write_bytes(authority)
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}
    user = plugin.user(
        apiVersion=version,
        args=["$A; b"],
        env=[{"name": "A", "value": "1"}],
        provideClusterInfo=True,
        interactiveMode="Never",
    )
    await load(tmp_path, user, {"certificate-authority": "ca", "extensions": [extension]})
    argument, variable, request = (tmp_path / "seen").read_text().splitlines()
    assert (argument, variable) == ("$A; b", "1")
    told = {"server": SERVER, "certificate-authority-data": encoded(authority)}
    assert json.loads(request) == {
        "apiVersion": version,
        "kind": "ExecCredential",
        "spec": {"interactive": False, "cluster": {**told, "config": {"audience": "x"}}},
    }


async def test_a_bare_command_is_found_in_the_path(tmp_path, plugin):
    plugin.issues(token="t")
    user = plugin.user(command="plugin", env=[{"name": "PATH", "value": str(tmp_path)}])
    assert await token_of(await load(tmp_path / "elsewhere", user)) == "t"


async def test_a_plugin_can_ask_a_person_at_the_terminal(tmp_path, plugin):
    plugin.issues(token="t", first='echo Code? >&2; read code; [ "$code" = 42 ] || exit 1')
    file = write_kubeconfig(tmp_path / "config", plugin.user(interactiveMode="Always"))
    code = (
        "import asyncio, pathlib, sys; from nodesmith.kube.credentials import load_credentials;"
        "asyncio.run(load_credentials(pathlib.Path(sys.argv[1])))"
    )
    keyboard, terminal = pty.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal) as stdin:
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-c", code, file, stdin=stdin, stderr=asyncio.subprocess.PIPE
        )
        keys.write(b"42\n")
        _, shown = await process.communicate()
    assert (process.returncode, shown) == (0, b"Code?\n")


async def test_a_plugin_is_asked_once_and_only_near_expiry(tmp_path, clock, plugin):
    plugin.issues(token="old", expirationTimestamp=clock.after(900))
    credentials = await load(tmp_path, plugin.user())
    plugin.issues(token="new", expirationTimestamp=clock.after(1800))
    clock.advance(800)
    assert await token_of(credentials) == "old"
    clock.advance(50)
    assert await token_of(credentials) == "new"
    plugin.issues(token="newer")
    clock.advance(3600)
    assert set(await asyncio.gather(*(token_of(credentials) for _ in range(20)))) == {"newer"}
    clock.advance(10**6)
    await credentials.current()
    assert plugin.runs == 3


@pytest.mark.parametrize("token", ["old", "new"])
async def test_many_reports_of_one_refusal_cause_one_reload(tmp_path, plugin, token):
    plugin.issues(token="old")
    credentials = await load(tmp_path, plugin.user())
    access = await credentials.current()
    plugin.issues(token=token)
    await asyncio.gather(*(credentials.refused(access) for _ in range(20)))
    assert (plugin.runs, await token_of(credentials)) == (2, token)
    assert (await credentials.current() == access) == (token == "old")
    await credentials.refused(await credentials.current())
    assert plugin.runs == 3


async def test_a_failed_renewal_matters_only_after_expiry(tmp_path, clock, plugin):
    plugin.issues(token="old", expirationTimestamp=clock.after(900))
    credentials = await load(tmp_path, plugin.user())
    plugin.does("echo session ended >&2; exit 3")
    clock.advance(850)
    assert await token_of(credentials) == "old"
    clock.advance(50)
    for _ in range(5):
        with pytest.raises(CredentialsError, match="session ended"):
            await credentials.current()
    assert plugin.runs == 3
    plugin.issues(token="new")
    clock.advance(renewal.RETRY_SECONDS)
    assert await token_of(credentials) == "new"


async def test_an_answer_that_seems_expired_is_left_for_the_server_to_judge(
    tmp_path, clock, plugin
):
    plugin.issues(token="t", expirationTimestamp=clock.after(-60))
    credentials = await load(tmp_path, plugin.user())
    assert [await token_of(credentials) for _ in range(3)] == ["t"] * 3
    assert plugin.runs == 1


async def test_a_slow_renewal_holds_up_nobody_else_and_ends_with_its_caller(
    tmp_path, clock, plugin, monkeypatch
):
    monkeypatch.setattr(renewal, "EARLY_TIMEOUT_SECONDS", 600)
    plugin.issues(token="old", expirationTimestamp=clock.after(900))
    credentials = await load(tmp_path, plugin.user())
    plugin.does(HANG)
    clock.advance(850)
    async with asyncio.TaskGroup() as tasks:
        renewing = tasks.create_task(credentials.current())
        await eventually((tmp_path / "child").exists)
        assert await token_of(credentials) == "old"
        renewing.cancel()
    assert await child_ends(tmp_path)
    assert (await token_of(credentials), plugin.runs) == ("old", 2)


async def test_a_hanging_plugin_is_given_up_on(tmp_path, plugin, monkeypatch):
    monkeypatch.setattr(plugin_module, "UNATTENDED_SECONDS", 0.1)
    plugin.does(HANG)
    with pytest.raises(CredentialsError, match=r"no answer in 0\.1 s"):
        await load(tmp_path, plugin.user())


async def test_a_browser_left_open_by_a_plugin_is_neither_awaited_nor_killed(tmp_path, plugin):
    plugin.issues(token="t", first="(until [ -e go ]; do sleep 0.05; done; : > left) >/dev/null &")
    try:
        assert await token_of(await load(tmp_path, plugin.user())) == "t"
    finally:
        (tmp_path / "go").touch()
    await eventually((tmp_path / "left").exists)


@pytest.mark.parametrize(
    ("script", "settings", "cause"),
    [
        ("", {"command": "./absent", "installHint": "Get it here."}, "not found; Get it here"),
        ("", {"command": "./runs"}, "Permission denied"),
        ("", {"args": ["a\0b"]}, "cannot be run"),
        ("", {"interactiveMode": "Always"}, "needs a terminal"),
        ("echo hunter2; echo Log in. >&2; exit 3", {}, "exit code 3 and said: Log in"),
        ("(sleep 0.1; echo Late. >&2) >/dev/null & exit 3", {}, "said: Late"),
        ("echo hunter2", {}, "not JSON"),
        ("printf '\\377'", {}, "not JSON"),
        ("echo {}", {}, "missing required field"),
        ("yes hunter2", {}, "printed over"),
    ],
)
async def test_a_broken_plugin_is_named_but_not_quoted(tmp_path, plugin, script, settings, cause):
    plugin.does(script)
    with pytest.raises(CredentialsError, match=f"{tmp_path}/config.*plugin .*{cause}") as caught:
        await load(tmp_path, plugin.user(**settings))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({}, "neither a token nor a certificate"),
        ({"clientKeyData": "k"}, "only half"),
        ({"clientKeyData": "k", "clientCertificateData": "c"}, "no PEM certificate"),
        ({"token": "t", "version": f"{V1}beta1"}, "apiVersion match"),
        ({"token": "t", "expirationTimestamp": "soon"}, "expirationTimestamp"),
        ({"token": "a\nb"}, "one line"),
    ],
)
async def test_an_unusable_answer_is_refused(tmp_path, plugin, answer, cause):
    plugin.issues(**answer)
    with pytest.raises(CredentialsError, match=cause):
        await load(tmp_path, plugin.user())
