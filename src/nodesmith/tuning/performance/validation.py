"""What is wrong with a PerformanceProfile. Each problem names its field and its cure."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import combinations

from nodesmith.errors import InputError
from nodesmith.kube.core import Node
from nodesmith.kube.meta import to_json
from nodesmith.kube.names import DNS_SUBDOMAIN
from nodesmith.kube.selectors import check_label_key, check_label_value
from nodesmith.tuning.performance.api import (
    DRA_ANNOTATION,
    KUBELET_ANNOTATION,
    NetDevice,
    PerformanceSpec,
)
from nodesmith.tuning.performance.cpus import Cpus, parse_cpus
from nodesmith.tuning.performance.host import PAGE_KIB
from nodesmith.tuning.performance.kubelet import kubelet_settings
from nodesmith.tuning.performance.source import Source
from nodesmith.tuning.performance.tuned import udev_pattern
from nodesmith.tuning.pools import ROLE_LABEL
from nodesmith.tuning.resolver.cpulists import packed

MAX_NAME = 200
MAX_SOURCE_BYTES = 64 << 10
MAX_INTERFACE_PATTERN = 128

_ARCH_LABEL = "kubernetes.io/arch"
# The sizes of huge pages, by architecture and by the size of the kernel's own pages.
_PAGE_SIZES: dict[str, dict[str, tuple[str, ...]]] = {
    "amd64": {"4k": ("2M", "1G")},
    "arm64": {"4k": ("64k", "2M", "32M", "1G"), "64k": ("2M", "512M", "16G")},
}
_POLICIES = ("none", "best-effort", "restricted", "single-numa-node")
_PCI_ID = re.compile(r"0x[0-9a-fA-F]{1,4}")
_VARIABLE = re.compile(r"\$\{\w+\}")
# Python takes milliseconds to compile each range of such characters.
_WIDE_ESCAPE = re.compile(r"\\[uUN]")
# What TuneD, or the shell that reads its command line, would take for more than text.
_NOT_TEXT = re.compile(r"[^ -~]|`|\$[({]|(^| )[#;]|\\$")


def problems_of(source: Source) -> list[str]:
    """Judge the profile by itself."""
    if len(source.name) > MAX_NAME:
        return [f"metadata.name: use at most {MAX_NAME} characters"]
    if len(source.encode().encode()) > MAX_SOURCE_BYTES:
        return [f"spec: with its annotations it is over {MAX_SOURCE_BYTES >> 10} KiB: shorten it"]
    spec = source.spec
    cpus = _cpus(spec) if spec.cpu else _without_cpus(spec)
    found = [*_selectors(source), *cpus, *_pages(spec), *_hints(source), *_kernel(spec)]
    for number, device in enumerate(spec.net.devices):
        found += [f"spec.net.devices[{number}].{problem}" for problem in _device(device)]
    return found or list(_kubelet(source))


def misfits(spec: PerformanceSpec, nodes: Collection[Node]) -> list[str]:
    """Judge the profile against the nodes that it selects."""
    architectures = {node.metadata.labels.get(_ARCH_LABEL): node.name for node in nodes}
    counted = nodes if spec.cpu else ()
    sizes = {str(node.status.capacity.get("cpu", "")): node.name for node in counted}
    found = []
    for aspect, examples in (("architecture", architectures), ("number of CPUs", sizes)):
        if len(known := [f"{name} has {value}" for value, name in examples.items() if value]) > 1:
            found.append(
                f"spec.nodeSelector: its nodes differ in {aspect} ({', '.join(known[:3])}): "
                "give each kind of node a label and a profile of its own"
            )
    architecture = next(filter(None, architectures), "")
    if found or not (by_kernel := _PAGE_SIZES.get(architecture)):
        return found
    if spec.kernel_page_size not in by_kernel:
        return [f"spec.kernelPageSize: {architecture} nodes have only {_either(by_kernel)}"]
    any_kernel = dict.fromkeys(size for each in by_kernel.values() for size in each)
    return list(_sizes(spec, any_kernel, f" on {architecture}"))


def ignored_sizes(spec: PerformanceSpec, nodes: Collection[Node]) -> Iterator[str]:
    """Name the huge pages that these nodes' kernel does not have. It boots without them."""
    for architecture in sorted({node.metadata.labels.get(_ARCH_LABEL, "") for node in nodes}):
        if allowed := _PAGE_SIZES.get(architecture, {}).get(spec.kernel_page_size):
            where = f" on {architecture} with a kernelPageSize of {spec.kernel_page_size}"
            yield from _sizes(spec, allowed, where)


def _selectors(source: Source) -> Iterator[str]:
    spec = source.spec
    selectors = {
        "nodeSelector": spec.node_selector,
        "machineConfigLabel": spec.machine_config_label,
        "machineConfigPoolSelector": spec.machine_config_pool_selector,
    }
    for field, labels in selectors.items():
        if len(labels) > 1 or (field == "nodeSelector" and not labels):
            yield f"spec.{field}: give exactly one label"
            return
        try:
            for key, value in labels.items():
                check_label_key(key)
                check_label_value(value)
        except InputError as error:
            yield f"spec.{field}: {error}"
            return
    cure = f"name another in spec.machineConfigLabel, as {ROLE_LABEL}: NAME"
    if source.has_pools:
        if "/" not in source.selector and not all(selectors.values()):
            yield (
                "spec.nodeSelector: its key is not domain/role, so it names no pool: "
                "set spec.machineConfigLabel and spec.machineConfigPoolSelector"
            )
    elif not DNS_SUBDOMAIN.fullmatch(source.role):
        yield f"spec.nodeSelector: {source.role!r} cannot be the name of a pool: {cure}"
    elif source.redefines_builtin_pool:
        yield f"spec.nodeSelector: pool {source.role} is made of other nodes: {cure}"


def _cpus(spec: PerformanceSpec) -> Iterator[str]:
    texts = to_json(spec)["cpu"]
    sets: dict[str, Cpus] = {}
    for field in ("reserved", "isolated", "offlined", "shared", "ovsDpdk"):
        try:
            sets[field] = parse_cpus(texts.get(field, ""))
        except InputError as error:
            yield f"spec.cpu.{field}: {error}"
        else:
            if field in ("reserved", "isolated") and not sets[field]:
                yield f"spec.cpu.{field}: name at least one CPU"
    for one, other in combinations(sets, 2):
        if both := packed(sets[one] & sets[other]):
            yield f"spec.cpu: {one} and {other} overlap in {both}: put each CPU in only one"


def _without_cpus(spec: PerformanceSpec) -> Iterator[str]:
    if not (spec.hugepages.pages or spec.hugepages.default_hugepages_size):
        yield "spec.cpu: give reserved and isolated CPUs, or else spec.hugepages"
    needs = {
        "hardwareTuning": spec.hardware_tuning,
        "net.userLevelNetworking": spec.net.user_level_networking,
        "workloadHints.highPowerConsumption": spec.workload_hints.high_power_consumption,
        "workloadHints.perPodPowerManagement": spec.workload_hints.per_pod_power_management,
    }
    yield from (f"spec.{field}: give spec.cpu too" for field, is_set in needs.items() if is_set)


def _pages(spec: PerformanceSpec) -> Iterator[str]:
    pages = spec.hugepages.pages
    if pages and not spec.hugepages.default_hugepages_size:
        yield "spec.hugepages.defaultHugepagesSize: set it, since there are pages"
    yield from _sizes(spec, PAGE_KIB)
    for number, each in enumerate(pages):
        for field, value in (("count", each.count), ("node", each.node or 0)):
            if not 0 <= value < 1 << 31:
                yield f"spec.hugepages.pages[{number}].{field}: must be from 0 to {(1 << 31) - 1}"
    for (size, node), times in Counter((each.size, each.node) for each in pages).items():
        if times > 1:
            where = "without a node" if node is None else f"on node {node}"
            yield f"spec.hugepages.pages: {size} {where} is there {times} times: keep one"


def _sizes(spec: PerformanceSpec, allowed: Collection[str], where: str = "") -> Iterator[str]:
    sizes = {f"pages[{n}].size": each.size for n, each in enumerate(spec.hugepages.pages)}
    if default := spec.hugepages.default_hugepages_size:
        sizes["defaultHugepagesSize"] = default
    for field, size in sizes.items():
        if size not in allowed:
            yield f"spec.hugepages.{field}: {size!r} is no size{where}: use {_either(allowed)}"


def _hints(source: Source) -> Iterator[str]:
    spec, hints = source.spec, source.spec.workload_hints
    if spec.real_time_kernel.enabled and not hints.real_time:
        yield "spec.workloadHints.realTime: set it to true, or disable spec.realTimeKernel"
    if hints.high_power_consumption and hints.per_pod_power_management:
        yield "spec.workloadHints: choose one of highPowerConsumption and perPodPowerManagement"
    if hints.mixed_cpus and not (spec.cpu and spec.cpu.shared.strip()):
        yield "spec.workloadHints.mixedCpus: give spec.cpu.shared too"
    if hints.mixed_cpus and source.is_dra_managed:
        yield f"spec.workloadHints.mixedCpus: remove it, or the annotation {DRA_ANNOTATION}"
    if spec.numa.topology_policy not in ("", *_POLICIES):
        yield f"spec.numa.topologyPolicy: use {_either(_POLICIES)}"
    tuning = spec.hardware_tuning
    if tuning and min(tuning.isolated_cpu_freq, tuning.reserved_cpu_freq) <= 0:
        yield "spec.hardwareTuning: give both isolatedCpuFreq and reservedCpuFreq, above 0"


def _kernel(spec: PerformanceSpec) -> Iterator[str]:
    if spec.kernel_page_size not in ("4k", "64k"):
        yield "spec.kernelPageSize: use 4k or 64k"
    if spec.kernel_page_size == "64k" and spec.real_time_kernel.enabled:
        yield "spec.kernelPageSize: no real-time kernel has 64k pages: use 4k"
    for number, argument in enumerate(spec.additional_kernel_args):
        if _NOT_TEXT.search(_VARIABLE.sub("_", argument)) or argument.count('"') % 2:
            yield (
                f"spec.additionalKernelArgs[{number}]: write one line of ASCII, with paired quotes "
                "and without comments, commands or TuneD functions"
            )


def _device(device: NetDevice) -> Iterator[str]:
    for field, value in (("vendorID", device.vendor_id), ("deviceID", device.device_id)):
        if value is not None and not _PCI_ID.fullmatch(value):
            yield f"{field}: write 0x and up to four hexadecimal digits"
    if device.device_id is not None and device.vendor_id is None:
        yield "deviceID: give vendorID too"
    name = device.interface_name
    if name is not None and not _is_name_pattern(name):
        yield (
            "interfaceName: write a name such as eth0, ens* or !eno1, "
            f"in up to {MAX_INTERFACE_PATTERN} ASCII characters"
        )


def _is_name_pattern(name: str) -> bool:
    """TuneD runs it with Python's engine. Here it is only compiled."""
    if len(name) > MAX_INTERFACE_PATTERN or _NOT_TEXT.search(name) or _WIDE_ESCAPE.search(name):
        return False
    try:
        with warnings.catch_warnings(action="error"):
            re.compile(udev_pattern(NetDevice(interface_name=name)))
    except (re.error, Warning, OverflowError):
        return False
    return bool(name.removeprefix("!")) and " " not in name


def _kubelet(source: Source) -> Iterator[str]:
    try:
        options = kubelet_settings(source).get("cpuManagerPolicyOptions", {})
    except InputError as error:
        yield f"metadata.annotations[{KUBELET_ANNOTATION}]: {error}"
        return
    is_strict = options.get("strict-cpu-reservation") == "true"
    if source.cpus.ovs_dpdk and not (is_strict or source.is_partitioned):
        yield (
            "spec.cpu.ovsDpdk: pods could run on these CPUs: use workload partitioning, or set the "
            f"cpuManagerPolicyOptions strict-cpu-reservation in the annotation {KUBELET_ANNOTATION}"
        )


def _either(choices: Collection[str]) -> str:
    return " or ".join(choices)
