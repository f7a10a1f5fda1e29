"""`snapshot`, and the commands that read a cluster, on a real API server."""

import asyncio
import json
import signal
from contextlib import aclosing
from functools import partial

import pytest
import yaml
from typer.testing import CliRunner

from nodesmith.cli.main import app
from nodesmith.errors import InputError
from nodesmith.fleet.areas import AREAS
from nodesmith.fleet.capture import live
from nodesmith.fleet.status.watching import statuses
from nodesmith.install.crds import install_crds
from nodesmith.kube.cache import open_cache
from nodesmith.kube.client import Client
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.errors import UnknownStateError
from nodesmith.kube.meta import Key
from nodesmith.sandbox.node.launcher import NODESMITH
from tests.support.accounts import account_kubeconfig
from tests.support.fixtures import bare_cluster
from tests.support.small_fleet import COMPLIANCE, DEVICES, TUNING, body, scan, small_fleet
from tests.support.waiting import PATIENCE

SECRET = "hunter2"
QUESTIONS = (["explain", "node/a"], ["explain", "node/b"], ["status"], ["optimize", "consolidate"])


def apply(plane, manifests, *flags):
    items = json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})
    plane.kubectl("apply", "-f", "-", *flags, stdin=items)


def create(plane, manifests):
    apply(plane, manifests)
    reporting = [m for m in manifests if isinstance(m.get("status"), dict) and m["kind"] != "Node"]
    apply(plane, reporting, "--server-side", "--force-conflicts", "--subresource=status")


async def install_all(plane):
    async with Client(await load_credentials(plane.kubeconfig)) as client:
        await install_crds(client)


@pytest.fixture(scope="module")
def plane(tmp_path_factory, binaries):
    with bare_cluster(tmp_path_factory, binaries) as plane:
        asyncio.run(install_all(plane))
        names = (TUNING, DEVICES, COMPLIANCE, "nodesmith")
        fleet = small_fleet()
        for pod in (each for each in fleet if each["kind"] == "Pod"):
            pod["spec"]["containers"][0]["env"] = [{"name": "PASSWORD", "value": SECRET}]
        record = json.dumps({"version": 1, "areas": [area.name for area in AREAS]})
        url = f"http://me:{SECRET}@127.0.0.1"
        settings = f"tuning: {{stock: false}}\noptimize: {{prometheus: {{url: '{url}'}}}}"
        data = {"installation.json": record, "settings.yaml": settings}
        ours = {"labels": {"nodesmith.dev/installation": "nodesmith"}}
        others = [
            *(body("v1", "Namespace", name) for name in names),
            body("v1", "ServiceAccount", "default", "default"),
            body("v1", "Secret", "s", TUNING, stringData={"a": SECRET}),
            body("v1", "ConfigMap", "other", TUNING, data={"a": SECRET}),
            body("v1", "ConfigMap", "nodesmith", "nodesmith", ours, data=data),
        ]
        create(plane, [*others, *fleet, *scan(["a"], 1)[:2]])
        uid = plane.kubectl("get", "compliancescans", "-A", "-o=jsonpath={.items[0].metadata.uid}")
        apply(plane, scan(["a"], 1, uid=uid)[2:])
        yield plane


@pytest.fixture(scope="module")
def narrow(plane):
    """The kubeconfig of somebody who may list nodes, and tuning's kinds in its namespace."""
    who = "--serviceaccount=default:default"
    plane.kubectl("create", "clusterrole", "narrow", "--verb=list,watch", "--resource=nodes")
    plane.kubectl("create", "clusterrolebinding", "narrow", "--clusterrole=narrow", who)
    kinds = "--resource=tuneds.tuned.openshift.io,profiles.tuned.openshift.io"
    plane.kubectl("create", "role", "narrow", "-n", TUNING, "--verb=list,watch", kinds)
    plane.kubectl("create", "rolebinding", "narrow", "-n", TUNING, "--role=narrow", who)
    return account_kubeconfig(plane, Key("default", "default"))


def run(*arguments, given=None):
    result = CliRunner().invoke(app, list(map(str, arguments)), given, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def answer(*arguments, given=None):
    return json.loads(run(*arguments, "-o", "json", given=given)) | {"at": None}


@pytest.mark.parametrize("output", ["json", "yaml"])
def test_a_snapshot_gives_the_answers_of_its_cluster_and_no_secret(plane, output, monkeypatch):
    monkeypatch.setattr(live, "PAGE_SIZE", 2)
    saved = run("snapshot", "-o", output, "--kubeconfig", plane.kubeconfig)
    assert SECRET not in saved
    for question in QUESTIONS:
        from_file = answer(*question, "--from", "-", given=saved)
        assert from_file == answer(*question, "--kubeconfig", plane.kubeconfig)
    found = answer(*QUESTIONS[0], "--from", "-", given=saved)
    assert {part["state"] for part in found.values() if isinstance(part, dict)} == {"On"}
    assert [check["certain"] for check in found["compliance"]["failing"]] == [True]
    status = answer("status", "--from", "-", given=saved)
    assert (status["installation"], status["nodes"]["total"]) == ("Installed", 3)


def test_what_is_forbidden_is_unknown_and_never_empty(narrow):
    saved = run("snapshot", "--kubeconfig", narrow)
    found = answer("explain", "a", "--from", "-", given=saved)
    assert found == answer("explain", "a", "--kubeconfig", narrow)
    assert found["tuning"]["profile"] == "db"
    areas = ("machines", "devices", "compliance", "optimize")
    assert {found[area]["state"] for area in areas} == {"Unknown"}
    assert answer("status", "--kubeconfig", narrow)["installation"] == "Unknown"
    with pytest.raises(UnknownStateError, match="listing pods is forbidden"):
        run("optimize", "consolidate", "--from", "-", given=saved)


def test_a_snapshot_that_is_cut_short_doubled_or_newer_is_refused(plane):
    saved = run("snapshot", "--kubeconfig", plane.kubeconfig)
    for given, problem in {
        yaml.safe_dump_all(list(yaml.safe_load_all(saved))[:4]): "cut short",
        saved + saved: "second snapshot",
        saved.replace('{"version":1,"takenAt', '{"version":2,"takenAt'): "newer nodesmith",
    }.items():
        with pytest.raises(InputError, match=problem):
            run("status", "--from", "-", given=given)


@pytest.mark.parametrize(("output", "start"), [("table", b"--- 2"), ("json", b'{"at":')])
async def test_a_watched_status_reaches_a_pipe_at_once_and_ends_on_an_interrupt(
    narrow, output, start
):
    command = [*NODESMITH, "status", "--watch", "-o", output, "--kubeconfig", str(narrow)]
    pipe = asyncio.subprocess.PIPE
    # A shell's background job would hand down that it ignores interrupts.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = await asyncio.create_subprocess_exec(
        *command, stdout=pipe, stderr=pipe, preexec_fn=heed
    )
    try:
        async with asyncio.timeout(2 * PATIENCE):
            first = await process.stdout.readline()
            process.send_signal(signal.SIGINT)
            rest, errors = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    assert first.startswith(start)
    assert b"forbidden" in first + rest
    assert b"\x1b" not in first + rest
    assert (process.returncode, errors) == (0, b"")


async def test_a_watched_status_follows_the_cluster_in_spite_of_forbidden_kinds(plane, narrow):
    async with (
        asyncio.timeout(2 * PATIENCE),
        Client(await load_credentials(narrow)) as client,
        open_cache(client) as cache,
        aclosing(statuses(client, cache)) as frames,
    ):
        first = await anext(frames)
        assert (first.areas["machines"].state, first.areas["tuning"].state) == ("Unknown", "On")
        assert first.nodes.cordoned == 0
        plane.kubectl("cordon", "b")
        try:
            while not (await anext(frames)).nodes.cordoned:
                continue
        finally:
            plane.kubectl("uncordon", "b")


async def test_a_watched_status_takes_up_an_installation_that_comes_later(plane):
    installed = json.loads(plane.kubectl("get", "-n", "nodesmith", "cm/nodesmith", "-o=json"))
    ours = {"labels": installed["metadata"]["labels"]}

    def install(**data):
        data = installed["data"] | data
        apply(plane, [body("v1", "ConfigMap", "nodesmith", "nodesmith", ours, data=data)])

    plane.kubectl("delete", "-n", "nodesmith", "cm/nodesmith")
    try:
        async with (
            asyncio.timeout(2 * PATIENCE),
            Client(await load_credentials(plane.kubeconfig)) as client,
            open_cache(client) as cache,
            aclosing(statuses(client, cache)) as frames,
        ):
            assert (await anext(frames)).installation == "NotInstalled"
            install(**{"settings.yaml": "machines: {namespace: other}"})
            while (found := await anext(frames)).installation != "Installed":
                continue
            assert found.areas["machines"].message == "no Machine in namespace other"
    finally:
        install()
