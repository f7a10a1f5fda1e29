"""What an installed TuneD puts in the agent's image.

The profiles have the stock ones' names and lineage. Their settings are a few of our own choosing,
just enough to tell them apart, and are no advice on tuning.
"""

from pathlib import Path

from nodesmith.sandbox.standins.root import seed
from nodesmith.tuning.stock_includes import STOCK_INCLUDES

VERSION_FILE = "usr/lib/tuned/simulated-version"
DEFAULT_VERSION = "2.25.1"

_ISOLATION = """
[variables]
isolated_cores = ${f:calc_isolated_cores:1}
isolated_cores_expanded = ${f:cpulist_unpack:${isolated_cores}}
not_isolated_cores_expanded = ${f:cpulist_invert:${isolated_cores}}
not_isolated_cpumask = ${f:cpulist2hex_invert:${isolated_cores}}
"""
_INCLUDES = {name: ",".join(parents) for name, parents in STOCK_INCLUDES.items()} | {
    "openshift": "${f:virt_check:virtual-guest:throughput-performance}"
}
_SETTINGS = {
    "throughput-performance": "[sysctl]\nvm.swappiness = 20\nnet.core.somaxconn = >8192",
    "virtual-guest": "[sysctl]\nvm.dirty_ratio = 25",
    "virtual-host": "[sysctl]\nvm.dirty_background_ratio = 4",
    "latency-performance": "[sysctl]\nvm.swappiness = 5",
    "network-latency": "[sysctl]\nnet.core.busy_poll = 40\n[vm]\ntransparent_hugepages = never",
    "network-throughput": "[sysctl]\nnet.core.rmem_max = 8388608",
    "openshift": "[sysctl]\nkernel.pid_max = >1048576\nfs.aio-max-nr = 524288",
    "openshift-node": "[sysctl]\nfs.inotify.max_user_watches = 131072",
    "openshift-control-plane": "[sysctl]\nnet.core.netdev_max_backlog = 4000",
    "cpu-partitioning": _ISOLATION + "[bootloader]\ncmdline_cpu_part = nohz_full=${isolated_cores}",
    "realtime": _ISOLATION
    + "[sysctl]\nkernel.sched_rt_runtime_us = -1\n"
    + "[bootloader]\ncmdline_realtime = isolcpus=${isolated_cores}",
}


def version_number(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def profile_directories(version: str) -> tuple[str, str]:
    """Return where that TuneD looks for stock profiles, and for custom ones."""
    suffix = "/profiles" if version_number(version) >= (2, 23) else ""
    return f"/usr/lib/tuned{suffix}", f"/etc/tuned{suffix}"


def seed_image(root: Path, version: str = DEFAULT_VERSION) -> None:
    """Give a pod's root the files of a TuneD, whose version the stand-in then takes on."""
    stock = profile_directories(version)[0].lstrip("/")
    files = {
        VERSION_FILE: version,
        "etc/tuned/tuned-main.conf": "daemon = 1\ndynamic_tuning = 0\nreapply_sysctl = 1\n",
        "usr/lib/tuned/recommend.d/50-tuned.conf": "[balanced]\n",
    }
    seed(root, files | {f"{stock}/{name}/tuned.conf": _profile(name) for name in STOCK_INCLUDES})


def _profile(name: str) -> str:
    include = f"include = {_INCLUDES[name]}\n" if _INCLUDES[name] else ""
    return f"[main]\nsummary = A stand-in for {name}\n{include}{_SETTINGS.get(name, '')}\n"
