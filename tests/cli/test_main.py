"""The command as a user runs it."""

import subprocess

import pytest

from nodesmith import __version__
from nodesmith.sandbox.node.launcher import NODESMITH


@pytest.fixture
def run(tmp_path):
    def run(*args, **environment):
        env = {"HOME": str(tmp_path), **environment}
        return subprocess.run(
            [*NODESMITH, *args], capture_output=True, text=True, env=env, cwd=tmp_path, check=False
        )

    return run


def test_version(run):
    assert run("--version").stdout == f"nodesmith {__version__}\n"


@pytest.mark.parametrize(
    ("args", "code", "complaint"),
    [
        (["operator", "--only=tunning"], 2, "no area 'tunning'"),
        (["operator", "--health-port=70000"], 2, "--health-port"),
        (["operator", "--config=absent.yaml"], 1, "absent.yaml: cannot read"),
        (["operator", "--tuning-namespace=A"], 1, "'A' is not a namespace"),
        (["install", "--crds-only", "--kubeconfig=absent"], 1, "absent"),
        (["install", "--crds-only"], 1, "kubeconfig"),
    ],
)
def test_a_mistake_gets_its_cause_and_no_traceback(run, args, code, complaint):
    result = run(*args)
    assert (result.returncode, result.stdout) == (code, "")
    assert complaint in result.stderr
    assert "Traceback" not in result.stderr


def test_crds_are_installed_once_and_equal_what_a_dry_run_prints(run, own_cluster):
    def outcomes():
        result = run("install", "--crds-only", KUBECONFIG=str(own_cluster.kubeconfig))
        return [line.split()[1] for line in result.stdout.splitlines()]

    printed = run("install", "--crds-only", "--dry-run", "--only=tuning").stdout
    assert set(outcomes()) == {"created"}
    assert set(outcomes()) == {"unchanged"}
    own_cluster.kubectl("apply", "--server-side", "-f", "-", stdin=printed)
    generations = own_cluster.kubectl("get", "crds", "-o=jsonpath={..metadata.generation}")
    assert set(generations.split()) == {"1"}
    assert "lowest number wins" in own_cluster.kubectl("explain", "tuned.spec.recommend.priority")
