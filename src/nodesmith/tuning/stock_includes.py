"""Which stock profile may include which, for an operator that has no TuneD installed.

Each entry is the union over TuneD 2.20 to 2.28 and over every kind of machine.
"""

from collections.abc import Mapping

# The Node Tuning Operator's convention for a cloud's own settings. Those of its image include
# nothing, and on most clouds there is no such profile at all.
PROVIDER_PREFIX = "provider-"

_THROUGHPUT = ("throughput-performance",)

STOCK_INCLUDES: Mapping[str, tuple[str, ...]] = {
    "accelerator-performance": (),
    "atomic-guest": ("virtual-guest",),
    "atomic-host": _THROUGHPUT,
    "aws": _THROUGHPUT,
    "balanced": (),
    "balanced-battery": ("balanced",),
    "cpu-partitioning": ("network-latency",),
    "cpu-partitioning-powersave": ("cpu-partitioning",),
    "default": (),
    "desktop": ("balanced",),
    "desktop-powersave": ("server-powersave",),
    "enterprise-storage": _THROUGHPUT,
    "hpc-compute": ("latency-performance",),
    "intel-sst": (),
    "laptop-ac-powersave": ("desktop-powersave",),
    "laptop-battery-powersave": ("powersave",),
    "latency-performance": (),
    "mssql": _THROUGHPUT,
    "network-latency": ("latency-performance",),
    "network-throughput": _THROUGHPUT,
    "openshift": ("virtual-guest", "network-throughput", *_THROUGHPUT),
    "openshift-control-plane": ("openshift",),
    "openshift-node": ("openshift",),
    "optimize-serial-console": (),
    "oracle": _THROUGHPUT,
    "postgresql": _THROUGHPUT,
    "powersave": (),
    "realtime": ("network-latency",),
    "realtime-virtual-guest": ("realtime",),
    "realtime-virtual-host": ("realtime",),
    "sap-hana": (),
    "sap-hana-kvm-guest": ("sap-hana",),
    "sap-netweaver": _THROUGHPUT,
    "server-powersave": (),
    "spectrumscale-ece": _THROUGHPUT,
    "spindown-disk": (),
    "throughput-performance": (),
    "virtual-guest": _THROUGHPUT,
    "virtual-host": _THROUGHPUT,
}
