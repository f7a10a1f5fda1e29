"""machine-controller-manager's command line, translated and run."""

import asyncio
import re
import signal
import subprocess
from contextlib import aclosing, contextmanager
from pathlib import Path

import aiohttp
import pytest
from msgspec.structs import asdict
from typer.testing import CliRunner

from nodesmith.cli.main import app
from nodesmith.errors import InputError
from nodesmith.fleet.operator import run_operator
from nodesmith.fleet.settings import Settings
from nodesmith.kube.client import Client
from nodesmith.kube.core import Lease, Namespace
from nodesmith.kube.credentials import load_credentials
from nodesmith.kube.scope import Scope
from nodesmith.kube.throttle import Rate, TokenBucket, limited_to
from nodesmith.machines.compat import FLAGS, SETTINGS, translate
from nodesmith.runtime.go_flags import boolean, integer, parse_flags
from nodesmith.runtime.settings import SettingsFile
from nodesmith.sandbox.node.launcher import NODESMITH
from nodesmith.sandbox.process import Process
from tests.support.machines import install_machines_crds
from tests.support.virtual_time import clock, virtual_time
from tests.support.waiting import eventually

COMMAND = ["compat", "machine-controller-manager"]
GARDENERS = [
    "--control-kubeconfig=inClusterConfig",
    "--target-kubeconfig=/var/run/secrets/target/kubeconfig",
    "--namespace=shoot",
    "--port=10258",
    "--safety-up=2",
    "--safety-down=1",
    "--machine-safety-overshooting-period=1m",
    "--v=3",
]


@pytest.mark.parametrize(
    ("line", "flags"),
    [
        ("--v=3 --a-b=x=y", {"v": 3, "a-b": "x=y"}),
        ("--v 3 --a_b --on", {"v": 3, "a-b": "--on"}),
        ("-v 3 --a-b=", {"v": 3, "a-b": ""}),
        ("-v3 --on", {"v": 3, "on": True}),
        ("-v=3 --on --on=F", {"v": 3, "on": False}),
        ("--v=010", {"v": 8}),
        ("--v=0x10", {"v": 16}),
    ],
)
def test_pflags_syntax(line, flags):
    assert parse_flags(line.split(), {"v": integer(0), "a-b": str, "on": boolean}) == flags


def test_gardeners_flags():
    translation = translate(GARDENERS, in_pod=True)
    assert translation.settings == {
        "health": {"port": 10258},
        "metrics": {"port": 10258},
        "log": {"level": "info"},
        "machines": {
            "namespace": "shoot",
            "targetKubeconfig": "/var/run/secrets/target/kubeconfig",
            "safetyUp": 2,
            "safetyDown": 1,
            "overshootPeriod": "1m",
        },
    }
    assert translation.control_kubeconfig == "inClusterConfig"
    assert (translation.rate, translation.without_effect) == ((20, 30), [])


@pytest.mark.parametrize(
    ("control", "target", "in_pod", "expected"),
    [
        ("", "", True, ("inClusterConfig", None, None)),
        ("", "", False, ("", None, None)),
        ("", "t", True, ("t", None, "0.0.0.0")),
        ("t", "t", False, ("t", None, None)),
        ("c", "", False, ("c", None, None)),
        ("c", "t", True, ("c", "t", "0.0.0.0")),
        ("inClusterConfig", "none", True, ("inClusterConfig", "none", None)),
    ],
)
def test_clusters_and_the_address_that_a_kubelet_can_probe(control, target, in_pod, expected):
    found = translate(
        [f"--control-kubeconfig={control}", f"--target-kubeconfig={target}"], in_pod=in_pod
    )
    ours = found.settings["machines"].get("targetKubeconfig")
    assert (found.control_kubeconfig, ours, found.settings.get("listenAddress")) == expected


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("--safety-upp=1", "unknown flag --safety-upp; try --safety-up"),
        ("--leader-elect false", "'false' is not a flag"),
        ("-namespace=a", "is not a flag"),
        ("--leader-elect=no", "--leader-elect: 'no' is neither"),
        ("--namespace", "--namespace needs a value"),
        ("--namespace=", "--namespace: '' is not a namespace"),
        ("--port=0", "--port: '0' is not a whole number from 1 to 65535"),
        ("--safety-up=-1", "--safety-up"),
        ("--safety-up=\N{FULLWIDTH DIGIT ONE}", "--safety-up"),
        ("--address=localhost", "--address"),
        ("--kube-api-qps=nan", "--kube-api-qps"),
        ("--kube-api-qps=0", "--kube-api-qps"),
        ("--machine-drain-timeout=5", "--machine-drain-timeout: '5' is not a duration"),
        ("--machine-drain-timeout=0s", "longer than 0s"),
        ("--target-kubeconfig=none", "needs --control-kubeconfig"),
        ("--control-kubeconfig=c", "in --target-kubeconfig"),
    ],
)
def test_a_mistake_names_its_flag(line, complaint):
    with pytest.raises(InputError, match=re.escape(complaint)):
        translate(line.split(), in_pod=True)


def run(*flags):
    command = [*NODESMITH, *COMMAND, *flags]
    return subprocess.run(command, capture_output=True, text=True, env={}, check=False)


def test_every_setting_reaches_a_file_that_the_operator_reads(tmp_path):
    line = """
        -v4 --address=::1 --port 9 --namespace=ns --concurrent-syncs=7 --leader-elect=false
        --leader-elect-lease-duration=137s --leader-elect-renew-deadline=107s
        --leader-elect-retry-period=26s --leader-elect-resource-lock=leases
        --machine-creation-timeout=1s --machine-health-timeout=2s --machine-drain-timeout=3s
        --machine-inplace-update-timeout=4s --machine-preserve-timeout=5s
        --machine-pv-detach-timeout=6s --machine-pv-reattach-timeout=7s
        --machine-safety-overshooting-period=8s --machine-safety-orphan-vms-period=9s
        --machine-safety-apiserver-statuscheck-period=10s
        --machine-safety-apiserver-statuscheck-timeout=11s --machine-max-evict-retries=12
        --safety-up=13 --safety-down=14 --node-conditions= --bootstrap-token-auth-extra-groups=a,b
        --autoscaler-scaledown-annotation-during-rollout=false
        --profiling --log_dir /logs --print-settings
    """
    result = run(*line.split())
    (tmp_path / "settings.yaml").write_text(result.stdout)
    settings = SettingsFile(Settings, tmp_path / "settings.yaml", lambda read: read).live.value
    machines = asdict(settings.machines)
    seconds = [
        "creation_timeout",
        "health_timeout",
        "drain_timeout",
        "in_place_update_timeout",
        "preserve_timeout",
        "volume_detach_timeout",
        "volume_reattach_timeout",
        "overshoot_period",
        "orphan_period",
        "api_check_period",
        "api_check_timeout",
    ]
    assert [machines[name].seconds for name in seconds] == list(range(1, 12))
    others = {
        "namespace": "ns",
        "workers": 7,
        "max_evict_retries": 12,
        "safety_up": 13,
        "safety_down": 14,
        "node_conditions": (),
        "bootstrap_token_groups": ("a", "b"),
        "hold_autoscaler_in_rollouts": False,
    }
    assert {name: machines[name] for name in others} == others
    election = settings.leader_election
    timing = (election.duration, election.renew_deadline, election.retry_period)
    assert (election.enabled, [time.seconds for time in timing]) == (False, [137, 107, 26])
    assert (settings.health.port, settings.metrics.port) == (9, 9)
    assert (settings.listen_address, settings.log.level) == ("::1", "debug")
    [warning] = result.stderr.splitlines()
    assert "no effect" in warning
    assert re.findall(r"--[\w-]+", warning) == ["--profiling", "--log-dir"]


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [("--nonsense", "unknown flag"), ("--leader-elect-renew-deadline=1m", "bad leaderElection")],
)
def test_wrong_usage_exits_with_2(flag, complaint):
    result = CliRunner().invoke(app, [*COMMAND, flag])
    assert (result.exit_code, result.stdout) == (2, "")
    assert complaint in result.stderr


def test_in_cluster_config_needs_a_pod():
    result = run("--control-kubeconfig=inClusterConfig")
    assert result.returncode == 1
    assert result.stderr.startswith("error: --control-kubeconfig=inClusterConfig works only in")


def test_the_manual_has_every_flag():
    manual = (Path(__file__).parents[2] / "docs/compat.md").read_text()
    assert set(FLAGS) - set(re.findall(r"`--([\w-]+)", manual)) == set()
    rows = [f"| `--{name}` | `{path}`" for name, (path, _) in SETTINGS.items()]
    assert [row for row in rows if row not in manual] == []


@virtual_time
async def test_a_bucket_gives_a_burst_and_then_the_rate():
    bucket = TokenBucket(Rate(per_second=2, burst=3))

    async def served():
        await bucket.take()
        return clock()

    assert await asyncio.gather(*(served() for _ in range(5))) == [0, 0, 0, 0.5, 1]
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(served(), 0.25)
    assert await served() == 1.5
    await asyncio.sleep(98.5)
    assert await asyncio.gather(*(served() for _ in range(4))) == [100, 100, 100, 100.5]


async def test_an_empty_bucket_holds_up_no_lease_watch_or_other_client(cluster, client):
    credentials = await load_credentials(cluster.kubeconfig)
    with limited_to(Rate(per_second=1e-6, burst=1)):
        limited, sibling = Client(credentials), Client(credentials)
    async with limited, sibling:
        await limited.get(Namespace, "default")
        held = asyncio.create_task(limited.lane().get(Namespace, "default"))
        assert await limited.find(Lease, "absent", "default") is None
        watch = limited.watch_lines(Namespace, Scope(), {"resourceVersion": "0"}, 60)
        async with aclosing(watch) as events:
            assert b"ADDED" in await anext(events)
        for other in (sibling, client, client):
            await other.get(Namespace, "default")
        assert held.cancel()
        await asyncio.wait([held])


async def test_metrics_that_need_a_certificate_never_share_the_port(client, tmp_path, port):
    path = tmp_path / "settings.yaml"
    path.write_text(
        f"health: {{port: {port}}}\nmetrics: {{port: {port}, tls: {{clientCAFile: c}}}}"
    )
    with pytest.raises(InputError, match="cannot share port"):
        await run_operator(client, [], SettingsFile(Settings, path, lambda read: read))


@contextmanager
def pod(cluster, namespace, folder, *flags):
    """Run the command with a ServiceAccount's token, as a pod would."""
    cluster.kubectl("-n", namespace, "create", "serviceaccount", "manager")
    grant = ("--clusterrole=cluster-admin", f"--serviceaccount={namespace}:manager")
    cluster.kubectl("create", "clusterrolebinding", namespace, *grant)
    (folder / "token").write_text(cluster.kubectl("-n", namespace, "create", "token", "manager"))
    (folder / "ca.crt").write_bytes(cluster.pki.ca_file.read_bytes())
    env = {
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": str(cluster.port),
        "NODESMITH_SERVICE_ACCOUNT_DIR": str(folder),
        "KUBECONFIG": str(cluster.kubeconfig),
    }
    log = cluster.logs / f"{namespace}.log"
    process = Process([*NODESMITH, *COMMAND, *flags], log=log, cwd=folder, env=env)
    try:
        yield process
    finally:
        process.kill()


@pytest.mark.parametrize("has_target", [True, False])
async def test_it_runs_as_gardener_deploys_it(
    cluster, client, namespace, tmp_path, port, has_target
):
    async def page(path):
        url = f"http://127.0.0.1:{port}{path}"
        try:
            async with aiohttp.ClientSession() as session, session.get(url) as answer:
                return await answer.text()
        except aiohttp.ClientConnectionError:
            return ""

    async def leads():
        return 'nodesmith_leader{area="machines"} 1.0' in await page("/metrics")

    async def is_ready():
        return await page("/readyz") == "ok"

    await install_machines_crds(client)
    target = cluster.kubeconfig_for(namespace, "system:masters") if has_target else "none"
    flags = [
        *GARDENERS,
        f"--target-kubeconfig={target}",
        f"--namespace={namespace}",
        f"--port={port}",
        "--address=127.0.0.1",
        "--leader-elect-lease-duration=17s",
    ]
    with pod(cluster, namespace, tmp_path, *flags) as process:
        await eventually(leads)
        await eventually(is_ready)
        assert await page("/healthz") == "ok"
        assert 'area="tuning"' not in await page("/metrics")
        lease = await client.get(Lease, "machine-controller-manager", namespace)
        assert lease.spec.lease_duration_seconds == 17
        process.send_signal(signal.SIGTERM)
        assert await process.wait() == 0
    assert not re.search("area (crashed|interrupted)", process.log.read_text())
    account = f"system:serviceaccount:{namespace}:manager"
    assert "leases" in {write.resource for write in cluster.writes() if write.user == account}
