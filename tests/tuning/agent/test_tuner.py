"""The node's side of the agent, against the stand-in TuneD."""

import asyncio
import contextlib
import os
import signal
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from structlog.testing import capture_logs

from nodesmith.kube.backoff import Backoff
from nodesmith.sandbox.standins.host import SERVICES
from nodesmith.sandbox.standins.root import seed
from nodesmith.tuning.agent import originals
from nodesmith.tuning.agent.conditions import after_load
from nodesmith.tuning.agent.files import TunedFiles
from nodesmith.tuning.agent.host_service import HostServiceError
from nodesmith.tuning.agent.record import RECORD_FILE, RecordFile
from nodesmith.tuning.agent.stage import Stage
from nodesmith.tuning.agent.steps import DaemonSettings, Tuning, no_tuning
from nodesmith.tuning.agent.trial import MAX_LOADS
from nodesmith.tuning.agent.tuned_log import End
from tests.support.samples import samples_of
from tests.support.waiting import eventually
from tests.tuning.agent.rig import QUICK, SECOND, VERSIONS, tuning

FIRST = tuning("""
[main]
include=openshift-node,cpu-partitioning
[sysctl]
kernel.shmmni=8192
[sysfs]
/sys/block/*/queue/scheduler=mq-deadline
[modules]
md4=x=1
""")


async def settle(tuner, wanted, last_good=None):
    async def is_up():
        return await tuner.apply(wanted, last_good) is None

    await eventually(is_up)


def differences(node, before):
    after = node.host_files()
    return {path: after.get(path) for path in before | after if before.get(path) != after.get(path)}


def kernel_differences(node, before):
    found = differences(node, before).items()
    return {path: text for path, text in found if not path.startswith("run/")}


@pytest.mark.parametrize(
    ("node", "directory"),
    [("2.20.0", "etc/tuned"), ("2.25.1", "etc/tuned/profiles")],
    indirect=["node"],
)
async def test_files_are_where_that_tuned_reads_them(node, new_tuner, directory):
    tuner = await new_tuner()
    await tuner.apply(Tuning(recommended="a b", profiles={"a": "[main]", "b": ""}, provider="aws"))
    assert tuner.files.active_profile() == "a b"
    assert (node.root / directory / "a/tuned.conf").read_text() == "[main]"
    assert (node.root / "var/lib/ocp-tuned/provider").read_text() == "aws"
    await tuner.apply(Tuning(recommended="b", profiles={"b": ""}))
    assert not (node.root / directory / "a").exists()
    assert tuner.files.active_profile() == "b"


@VERSIONS
async def test_a_change_is_a_reload_that_undoes_the_old_profile(node, new_tuner):
    before, tuner = node.host_files(), await new_tuner()
    await tuner.apply(FIRST)
    pid = node.tuned_pid()
    assert (node.sysctl("kernel.shmmni"), node.service()) == ("8192", "inactive")
    assert tuner.files.bootcmdline() == "nohz_full=1,2,3"
    await tuner.apply(SECOND)
    assert kernel_differences(node, before) == {"proc/sys/kernel/msgmni": "7"}
    assert (node.tuned_pid(), tuner.files.bootcmdline()) == (pid, "")


async def test_a_restart_does_not_touch_what_is_tuned(node, new_tuner):
    await (await new_tuner()).apply(FIRST)
    tuner = await new_tuner()
    assert node.sysctl("kernel.shmmni") == "8192"
    tuned = node.host_files()
    await tuner.apply(FIRST)
    assert kernel_differences(node, tuned) == {}


@VERSIONS
@pytest.mark.parametrize("resumed", [True, False])
async def test_a_change_after_a_restart_restores_the_true_originals(node, new_tuner, resumed):
    before = node.host_files()
    await (await new_tuner()).apply(FIRST)
    tuner = await new_tuner()
    if resumed:
        await tuner.apply(FIRST)
    await tuner.apply(SECOND)
    assert kernel_differences(node, before) == {"proc/sys/kernel/msgmni": "7"}


@VERSIONS
@pytest.mark.parametrize("restarted", [True, False])
async def test_release_leaves_the_host_as_it_was(node, new_tuner, restarted):
    before, tuner = node.host_files(), await new_tuner()
    await tuner.apply(FIRST)
    if restarted:
        tuner = await new_tuner()
    await tuner.release()
    assert differences(node, before) == {}
    assert not tuner.holds_node


async def test_a_change_that_was_cut_short_is_undone(node, new_tuner):
    before, tuner = node.host_files(), await new_tuner()
    # The stand-in tunes the node, but the agent never hears of it.
    node.wrap("tuned", "[ -e host/boot/heard ] || exec >/dev/null 2>&1")
    applying = tuner.apply(tuning("[sysctl]\nkernel.shmmni=1"))
    await die_during(applying, lambda: node.sysctl("kernel.shmmni") == "1")
    (node.host / "boot/heard").touch()
    await (await new_tuner()).apply(SECOND)
    assert kernel_differences(node, before) == {"proc/sys/kernel/msgmni": "7"}


async def test_a_service_that_was_not_running_is_not_started(node, new_tuner):
    (node.host / SERVICES / "tuned.service").write_text("inactive")
    tuner = await new_tuner()
    await tuner.apply(SECOND)
    await tuner.release()
    assert node.service() == "inactive"


async def test_nothing_is_tuned_while_systemd_cannot_be_asked(node, new_tuner):
    node.wrap("systemctl", "echo Failed to connect to bus; exit 1")
    with pytest.raises(HostServiceError, match="Failed to connect to bus"):
        await (await new_tuner()).apply(SECOND)
    assert node.sysctl("kernel.msgmni") == "32000"


async def test_the_hosts_sysctls_win_unless_told_otherwise(node, new_tuner):
    (node.host / "etc/sysctl.conf").write_text("kernel.msgmni = 9\n")
    tuner = await new_tuner()
    await tuner.apply(SECOND)
    assert node.sysctl("kernel.msgmni") == "9"
    assert after_load(tuner.load)[1].reason == "TunedSysctlOverride"
    await tuner.apply(
        tuning(SECOND.profiles["mine"], settings=DaemonSettings(reapply_sysctl=False))
    )
    assert node.sysctl("kernel.msgmni") == "7"
    assert after_load(tuner.load)[1].reason == "AsExpected"


async def test_debug_is_passed_to_tuned(node, new_tuner):
    node.wrap("tuned", 'echo "$@" > flags')
    await (await new_tuner()).apply(tuning("", settings=DaemonSettings(debug=True)))
    assert (node.root / "flags").read_text() == "--no-dbus --debug\n"


async def test_a_silent_tuned_is_killed_and_replaced(node, new_tuner):
    tuner = await new_tuner(replace(QUICK, silence=Backoff(1, 60), stop=0.05))
    await settle(tuner, FIRST)
    stuck = node.tuned_pid()
    os.kill(stuck, signal.SIGSTOP)
    assert await tuner.apply(SECOND) is not None
    assert tuner.load.end is End.SILENT
    assert not Path(f"/proc/{stuck}").exists()
    await settle(tuner, SECOND)
    assert (node.sysctl("kernel.msgmni"), node.sysctl("kernel.shmmni")) == ("7", "4096")


async def test_a_tuned_that_keeps_exiting_is_quoted_and_given_time(node, new_tuner):
    node.wrap("tuned", "echo >> starts; printf 'out of luck'; exit 3")
    tuner = await new_tuner(replace(QUICK, restart=Backoff(500, 500)))
    assert await tuner.apply(FIRST) > await tuner.apply(FIRST) > 0
    assert "out of luck (status 3)" in after_load(tuner.load)[1].message
    assert (node.root / "starts").read_text() == "\n"
    await tuner.apply(SECOND)  # An edit may be the cure, so it does not wait.
    assert (node.root / "starts").read_text() == "\n\n"


def test_only_kernel_settings_are_noted(node):
    text = "[sysctl]\n//.//.etc.tuned.tuned-main/conf=1\nvm.swappiness=1\n[sysfs]\n/sys/../proc/*=1"
    assert originals.note(node.root, tuning(text), {}) == {"proc/sys/vm/swappiness": "60"}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('#TUNED_BOOT_CMDLINE="x"\n', ""),
        ('TUNED_BOOT_CMDLINE="x"\nTUNED_BOOT_CMDLINE="a b="c d""\nOTHER="y"\n', 'a b="c d"'),
    ],
)
def test_the_last_bootcmdline_counts(node, content, expected):
    (node.root / "etc/tuned/bootcmdline").write_text(content)
    assert TunedFiles(node.root).bootcmdline() == expected


async def test_every_sample_applies_cleanly(new_tuner):
    samples = samples_of("tuning")
    files = sorted([*samples.glob("manifests/*.yaml"), *samples.glob("expected/*.yaml")])
    objects = [found for file in files for found in yaml.safe_load_all(file.read_text())]
    specs = [found["spec"] for found in objects if found["kind"] == "Tuned"]
    everyones = {entry["name"]: entry["data"] for spec in specs for entry in spec["profile"]}
    tuner, outcomes = await new_tuner(), []
    for spec in specs:
        profiles = everyones | {entry["name"]: entry["data"] for entry in spec["profile"]}
        for rule in spec["recommend"]:
            await tuner.apply(Tuning(recommended=rule["profile"], profiles=profiles))
            outcomes.append((rule["profile"], *after_load(tuner.load)))
    assert len(outcomes) > 10
    assert [found for found in outcomes if {c.reason for c in found[1:]} != {"AsExpected"}] == []


async def die_during(applying, is_time):
    task = asyncio.create_task(applying)
    await eventually(is_time)
    task.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await task


def spoil(node, how):
    """Have TuneD do that in place of loading a profile that says `fatal`."""
    node.wrap("tuned", f"if grep -rqs fatal etc/tuned/profiles; then echo >> host/tries; {how}; fi")
    (node.host / "tries").touch()
    return tuning("# fatal", settings=DaemonSettings(debug=True))


def tries(node):
    return (node.host / "tries").read_text().count("\n")


async def test_a_profile_that_keeps_killing_tuned_gives_way_to_the_last_good_one(node, new_tuner):
    fatal, tuner = spoil(node, "echo boom; exit 3"), await new_tuner()
    await tuner.apply(SECOND)
    await settle(tuner, fatal, SECOND)
    assert (tries(node), node.sysctl("kernel.msgmni")) == (MAX_LOADS, "7")
    assert "TuneD exited: boom (status 3)" in after_load(tuner.rejected)[1].message


async def test_a_profile_that_keeps_killing_the_agent_does_too(node, new_tuner):
    fatal = spoil(node, "exec sleep 600")
    for done in range(MAX_LOADS):
        tuner = await new_tuner()
        await die_during(tuner.apply(fatal, SECOND), lambda done=done: tries(node) > done)
    tuner = await new_tuner()
    await tuner.apply(fatal, SECOND)
    assert (tries(node), node.sysctl("kernel.msgmni")) == (MAX_LOADS, "7")
    assert "the agent stopped" in tuner.rejected.cause


async def test_a_profile_is_not_blamed_for_a_tuned_that_loads_nothing(node, new_tuner):
    node.wrap("tuned", f'echo >> starts; [ "$(wc -l < starts)" -gt {MAX_LOADS + 1} ] || exit 3')
    tuner = await new_tuner()
    await settle(tuner, SECOND, FIRST)
    assert (tuner.rejected, tuner.in_force) == (None, SECOND)


async def test_a_profile_is_not_blamed_for_a_tuned_that_cannot_be_started(node, new_tuner):
    tuner = await new_tuner()
    (node.bin / "tuned").chmod(0o600)
    for _ in range(MAX_LOADS + 1):
        with pytest.raises(PermissionError):
            await tuner.apply(SECOND, FIRST)
    (node.bin / "tuned").chmod(0o700)
    await tuner.apply(SECOND, FIRST)
    assert (tuner.rejected, tuner.in_force) == (None, SECOND)


async def test_an_agent_that_dies_before_falling_back_leaves_that_to_the_next(node, new_tuner):
    bad = tuning("[main]\ninclude=absent")
    await (await new_tuner()).apply(bad)  # As far as the failure, and no further.
    tuner = await new_tuner()
    with capture_logs() as logs:
        await tuner.apply(bad, SECOND)
    assert [entry["step"] for entry in logs if "step" in entry] == ["start"]
    assert node.sysctl("kernel.msgmni") == "7"
    assert "Cannot find profile 'absent'" in tuner.rejected.cause


async def test_the_profile_that_undoes_a_tuning_never_becomes_the_last_good_one(node, new_tuner):
    Stage(node.root).admit(None, FIRST, SECOND)
    RecordFile(node.root).update(in_force=no_tuning(DaemonSettings()))
    stage = Stage(node.root)
    stage.admit(None, FIRST, (await new_tuner()).in_force)
    assert stage.loaded == SECOND


def test_a_record_may_lack_fields_or_have_more_as_those_of_other_releases_do(node):
    seed(node.host, {RECORD_FILE: '{"version": 1, "inForce": {"recommended": "a"}, "later": {}}'})
    record = RecordFile(node.root).current
    assert (record.in_force.recommended, record.trial) == ("a", None)
