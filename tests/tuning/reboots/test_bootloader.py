"""Edits of a simulated host's bootloader."""

import subprocess
from pathlib import Path

import pytest

from nodesmith.errors import InputError
from nodesmith.kube.tasks import background
from nodesmith.sandbox.standins import install_programs, seed_host
from nodesmith.sandbox.standins.boot import boot_afresh, seed_boot, use_grubby
from nodesmith.tuning.agent.bootloader import DROP_IN, RECORD, Bootloader, drop_in
from nodesmith.tuning.agent.bootloader_host import BootloaderError, Host
from nodesmith.tuning.reboots.arguments import refusal, running, unquoted
from tests.support.waiting import eventually


class Machine:
    def __init__(self, root):
        self.host = root / "host"
        seed_host(self.host)
        seed_boot(self.host)
        install_programs(root / "bin")
        self.bootloader = Bootloader(Host(root, str(root / "bin")))

    def write(self, name, text):
        (self.host / name).parent.mkdir(parents=True, exist_ok=True)
        (self.host / name).write_text(text)

    @property
    def cmdline(self):
        return (self.host / "proc/cmdline").read_text()

    async def boot_with(self, *arguments):
        await self.bootloader.install(arguments, self.cmdline)
        boot_afresh(self.host)
        return self.cmdline.split()[3:]

    def files(self):
        return {path: path.read_bytes() for path in self.host.rglob("*") if path.is_file()}


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


async def test_grub_gets_arguments_after_the_hosts_own_and_loses_only_ours(machine):
    machine.write("etc/default/grub", 'GRUB_CMDLINE_LINUX="quiet \\$tuned_params"\n')
    machine.write("etc/default/grub.d/50-cloud.cfg", 'GRUB_CMDLINE_LINUX_DEFAULT="console=tty1"\n')
    own = ["quiet", "console=tty1"]
    assert await machine.boot_with("quiet", "a=1", "a=2") == [*own, "quiet", "a=1", "a=2"]
    assert machine.bootloader.record(machine.cmdline).added == {"quiet": 0, "a=1": 0, "a=2": 0}
    assert await machine.boot_with() == own
    assert not (machine.host / DROP_IN).exists()


async def test_grubby_keeps_the_hosts_own_arguments_of_the_same_name(machine):
    use_grubby(machine.host, "root=/dev/vda1 ro console=tty1 $tuned_params")
    boot_afresh(machine.host)
    for _ in range(2):
        assert await machine.boot_with("console=ttyS0", "a") == [
            "console=tty1",
            "console=ttyS0",
            "a",
        ]
    assert await machine.boot_with("a=2") == ["console=tty1", "a=2"]
    assert await machine.boot_with() == ["console=tty1"]
    assert "$tuned_params" in (machine.host / "boot/loader/entries/simulated.conf").read_text()
    assert machine.bootloader.record(machine.cmdline).added == {}
    assert not (machine.host / RECORD).exists()


async def test_grubby_keeps_each_number_of_huge_pages_with_its_size(machine):
    own = ["hugepagesz=1G", "hugepages=4", "hugepagesz=2M", "hugepages=512"]
    use_grubby(machine.host, " ".join(["root=/dev/vda1 ro", *own]))
    assert await machine.boot_with("hugepages=8") == [*own, "hugepages=8"]
    assert await machine.boot_with() == own


async def test_grubby_removes_a_repeated_argument(machine):
    use_grubby(machine.host)
    assert await machine.boot_with("nosmt", "nosmt", "nosmt") == ["nosmt"] * 3
    assert await machine.boot_with() == []


async def test_a_grubby_that_changes_nothing_in_silence_is_found_out(machine, monkeypatch):
    use_grubby(machine.host)
    run = Host.run

    async def read_only(host, program, *arguments):
        return await run(host, program, *arguments) if arguments == ("--info=DEFAULT",) else ""

    monkeypatch.setattr(Host, "run", read_only)
    with pytest.raises(BootloaderError, match="did not change"):
        await machine.boot_with("a=1")
    assert machine.bootloader.record(machine.cmdline).installed == ()


async def test_grubby_is_kept_from_an_entry_that_it_would_damage(machine):
    use_grubby(machine.host, 'root=/dev/vda1 acpi_osi="Windows 2020"')
    with pytest.raises(BootloaderError, match="would damage"):
        await machine.boot_with("a=1")
    assert "a=1" not in (machine.host / "boot/loader/entries/simulated.conf").read_text()


async def test_grubby_keeps_the_root_device(machine):
    use_grubby(machine.host)
    await machine.boot_with("root=/dev/vdb1")
    await machine.boot_with()
    assert machine.cmdline.split()[1:] == ["ro", "root=/dev/vda1"]


@pytest.mark.parametrize(
    ("text", "error"),
    [("if true", "update-grub ended with 1"), ("GRUB_CMDLINE_LINUX_DEFAULT=x", "overrides")],
)
async def test_a_failed_edit_is_undone(machine, text, error):
    machine.write("etc/default/grub.d/zzz.cfg", text)
    with pytest.raises(BootloaderError, match=error):
        await machine.boot_with("a=1")
    assert not (machine.host / DROP_IN).exists()
    assert machine.bootloader.record(machine.cmdline).installed == ()


@pytest.mark.parametrize(
    ("name", "text", "error"),
    [
        ("etc/os-release", "ID=flatcar\n", "neither"),
        ("etc/os-release", "ID=fedora\n", "no grubby"),
        ("run/ostree-booted", "", "OSTree"),
        (RECORD, '{"version": 2}', "cannot be read"),
    ],
)
async def test_another_host_is_left_alone(machine, name, text, error):
    machine.write(name, text)
    before = machine.files()
    with pytest.raises(BootloaderError, match=error):
        await machine.boot_with("a=1")
    assert machine.files() == before


@pytest.mark.parametrize(
    "argument",
    [
        *(f"a={c}" for c in "'\"`$\\ \n\0é"),
        *("a=${b}", 'a="$b"', "a=$(b)", 'a=b"c d"', "$tuned_params", "--", "=1", "a" * 2000),
    ],
    ids=lambda argument: ascii(argument[:20]),
)
async def test_what_would_not_stay_text_is_refused(machine, argument):
    before = machine.files()
    with pytest.raises(BootloaderError, match="argument"):
        await machine.boot_with(argument)
    assert machine.files() == before


@pytest.mark.parametrize("argument", [*(f"a={c}" for c in ";&|<>*?#(){}[]"), 'a="b c"', "a=1$2"])
async def test_what_needs_quoting_reaches_the_kernel_through_grub_only(machine, argument):
    for wanted in ((argument, "b"), ()):
        await machine.boot_with(*wanted)
        record = machine.bootloader.record(machine.cmdline)
        assert running(machine.cmdline)[3:] == unquoted(wanted)
        assert record.added == dict.fromkeys(unquoted(wanted), 0)
    use_grubby(machine.host)
    before = machine.files()
    with pytest.raises(BootloaderError, match="special to grubby"):
        await machine.boot_with(argument)
    assert machine.files() == before


def test_a_shell_reads_the_drop_in_as_text():
    arguments = ("isolcpus=managed_irq,1-3", "acpi_osi=!", "a.b-c=~/x:y+z@1%2^3")
    quoted = ('dyndbg="file x.c +p; module y +p"', "memmap=64K$0x1000")
    assert refusal(arguments + quoted) == ""
    script = f'{drop_in(arguments + quoted)}printf %s "$GRUB_CMDLINE_LINUX_DEFAULT"'
    variables = {"GRUB_CMDLINE_LINUX_DEFAULT": "$tuned_params"}
    printed = subprocess.check_output(["/bin/sh", "-c", script], env=variables, text=True)
    for_grub = ('"dyndbg=file x.c +p; module y +p"', r'"memmap=64K\$0x1000"')
    assert printed == " ".join(["$tuned_params", *arguments, *for_grub])


async def test_a_compiled_chroot_is_refused_under_a_simulated_root(machine, tmp_path):
    (tmp_path / "bin/chroot").write_bytes(b"\x7fELF")
    with pytest.raises(InputError, match="would change this machine"):
        await machine.boot_with("a=1")


async def test_a_link_out_of_the_host_is_not_followed(machine, tmp_path):
    (tmp_path / "outside").mkdir()
    (machine.host / "etc/default").symlink_to(tmp_path / "outside")
    with pytest.raises(BootloaderError, match="leads out"):
        await machine.boot_with("a=1")
    assert list((tmp_path / "outside").iterdir()) == []


async def test_a_cancelled_program_is_gone_before_the_caller_goes_on(tmp_path):
    chroot, pid = tmp_path / "chroot", tmp_path / "pid"
    chroot.write_text("#!/bin/sh\necho $$ >pid\nexec sleep 600\n")
    chroot.chmod(0o755)
    async with background(Host(tmp_path, str(tmp_path)).run("update-grub")):
        process = Path("/proc", await eventually(lambda: pid.read_text().strip()))
        assert process.exists()
    assert not process.exists()
