"""A simulated host: a small virtual machine with systemd, on which the tuned service runs."""

from pathlib import Path

from nodesmith.sandbox.standins.debian import seed_debian
from nodesmith.sandbox.standins.root import MARKER, seed

KERNEL_RELEASE = "6.12.0-simulated"
SERVICES = "run/systemd/simulated"  # One file for each unit, holding its state.
# `systemctl reboot` leaves this for whoever powers the host.
REBOOT_REQUEST = "run/systemd/simulated-reboot"

# What /proc/cpuinfo says of each CPU, by `uname -m`.
_CPUINFO = {
    "x86_64": (
        "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 106\n"
        "model name\t: Simulated processor\ncpu MHz\t\t: 2600.000\nflags\t\t: fpu sse2 hypervisor\n"
    ),
    "aarch64": (
        "BogoMIPS\t: 50.00\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\n"
        "CPU architecture: 8\nCPU part\t: 0xd0c\n"
    ),
}
_DIRECTORIES = (
    "boot",
    "etc/modprobe.d",
    "etc/sysctl.d",
    "etc/systemd/system",
    "lib/modules",
    "run/systemd/system",
    "var/lib",
)
# The kernel has many more. A profile that sets one of those gets TuneD's error for an unknown key.
_SYSCTLS = {
    "fs": """aio-max-nr=65536 file-max=1048576 nr_open=1048576 inotify.max_queued_events=16384
        inotify.max_user_instances=128 inotify.max_user_watches=8192 protected_hardlinks=0
        protected_symlinks=0 suid_dumpable=0""",
    "kernel": f"""hung_task_timeout_secs=120 msgmax=8192 msgmnb=16384 msgmni=32000 nmi_watchdog=1
        numa_balancing=1 osrelease={KERNEL_RELEASE} panic=0 panic_on_oops=0 pid_max=32768
        sched_autogroup_enabled=1 sched_rt_runtime_us=950000 sem=32000,1024000000,500,32000
        shmall=18446744073692774399 shmmax=18446744073692774399 shmmni=4096 threads-max=62000
        randomize_va_space=2 timer_migration=1 watchdog=1""",
    "net.core": """busy_poll=0 busy_read=0 default_qdisc=fq_codel netdev_budget=300
        netdev_max_backlog=1000 optmem_max=131072 rmem_default=212992 rmem_max=212992
        somaxconn=4096 wmem_default=212992 wmem_max=212992""",
    "net.ipv4": """conf.all.arp_announce=0 conf.all.rp_filter=0 ip_forward=1
        ip_local_port_range=32768,60999 neigh.default.gc_thresh1=128 neigh.default.gc_thresh2=512
        neigh.default.gc_thresh3=1024 tcp_congestion_control=cubic tcp_fastopen=1
        tcp_fin_timeout=60 tcp_keepalive_intvl=75 tcp_keepalive_probes=9 tcp_keepalive_time=7200
        tcp_max_syn_backlog=512 tcp_rmem=4096,131072,6291456 tcp_slow_start_after_idle=1
        tcp_syncookies=1 tcp_tw_reuse=2 tcp_wmem=4096,16384,4194304""",
    "net.ipv6": "conf.all.disable_ipv6=0 conf.all.forwarding=0",
    "net.netfilter": "nf_conntrack_max=262144",
    "vm": """dirty_background_bytes=0 dirty_background_ratio=10 dirty_bytes=0
        dirty_expire_centisecs=3000 dirty_ratio=20 dirty_writeback_centisecs=500
        max_map_count=65530 min_free_kbytes=67584 nr_hugepages=0 overcommit_memory=0
        overcommit_ratio=50 panic_on_oom=0 stat_interval=1 swappiness=60 vfs_cache_pressure=100
        zone_reclaim_mode=0""",
}
# A boot puts these back.
SYSFS_SETTINGS = {
    "sys/block/vda/queue/read_ahead_kb": "128",
    "sys/block/vda/queue/scheduler": "[none] mq-deadline",
    "sys/kernel/mm/ksm/run": "0",
    "sys/kernel/mm/transparent_hugepage/defrag": "always defer defer+madvise [madvise] never",
    "sys/kernel/mm/transparent_hugepage/enabled": "[always] madvise never",
    "sys/module/nf_conntrack/parameters/hashsize": "65536",
    "sys/firmware/qemu_fw_cfg/rev": "3",
}
_FILES = {
    MARKER: "This directory stands for a node. Nothing in it is a kernel's.",
    "proc/cmdline": f"BOOT_IMAGE=/boot/vmlinuz-{KERNEL_RELEASE} root=/dev/vda1 ro",
    "proc/sys/kernel/version": "#1 SMP",
    **SYSFS_SETTINGS,
    "etc/tuned/active_profile": "virtual-guest",
    "etc/tuned/profile_mode": "manual",
    f"{SERVICES}/tuned.service": "active",
}


def seed_host(
    host: Path, name: str = "simulated", *, machine: str = "x86_64", cpus: int = 4
) -> None:
    """Make a directory a simulated host. Files that it already has are kept."""
    for directory in _DIRECTORIES:
        (host / directory).mkdir(parents=True, exist_ok=True)
    files = _FILES | _sysctl_files() | _hardware(machine, cpus) | {"proc/sys/kernel/hostname": name}
    seed(host, {path: f"{text}\n" for path, text in files.items()})
    seed_debian(host, name)


def _hardware(machine: str, cpus: int) -> dict[str, str]:
    numbers, folder = range(cpus), "sys/devices/system/cpu"
    return {
        "proc/cpuinfo": "\n".join(f"processor\t: {cpu}\n{_CPUINFO[machine]}" for cpu in numbers),
        "proc/sys/kernel/arch": machine,
        f"{folder}/online": f"0-{cpus - 1}",
        f"{folder}/present": f"0-{cpus - 1}",
        **{f"{folder}/cpu{cpu}/topology/physical_package_id": "0" for cpu in numbers},
        **({"sys/devices/cpu/caps/pmu_name": "icelake"} if machine == "x86_64" else {}),
    }


def _sysctl_files() -> dict[str, str]:
    files = {}
    for group, settings in _SYSCTLS.items():
        for setting in settings.split():
            key, _, value = setting.partition("=")
            files[f"proc/sys/{group}/{key}".replace(".", "/")] = value.replace(",", "\t")
    return files
