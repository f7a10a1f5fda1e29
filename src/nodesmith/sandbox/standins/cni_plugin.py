"""A stand-in CNI plugin. Its arguments are a simulated host, and which plugin to be.

`sriov` and `host-device` move a function's interface into the pod and back, with addresses as
`host-local` gives them. As the real ones do, `sriov` reads `deviceID` and takes only a VF, while
`host-device` reads `runtimeConfig.deviceID` or `pciBusID`. `tuning` passes on the previous result.
"""

import contextlib
import ipaddress
import json
import os
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nodesmith.sandbox.standins.netns import NetworkNamespace
from nodesmith.sandbox.standins.root import MARKER
from nodesmith.sandbox.standins.sysfs import DEVICES, linked_name

TYPES = ("sriov", "host-device", "tuning")
CALLS = "run/simulated/cni/calls.v1.jsonl"
FAULTS = "run/simulated/cni/faults"
_LEASES = "var/lib/cni/networks"
_VERSIONS = ("0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0")
_DPDK_DRIVERS = ("vfio-pci", "uio_pci_generic", "igb_uio")
_INCOMPATIBLE, _BAD_ENVIRONMENT, _BAD_CONFIG, _OTHER = 1, 4, 7, 999

_Json = dict[str, Any]


class _CniError(Exception):
    def __init__(self, message: str, code: int = _OTHER) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class _Call:
    root: Path
    plugin: str
    variables: Mapping[str, str]
    config: _Json

    @property
    def command(self) -> str:
        return self.variables.get("CNI_COMMAND", "")

    @property
    def interface(self) -> str:
        return self.variables.get("CNI_IFNAME", "")

    @property
    def netns(self) -> NetworkNamespace:
        return NetworkNamespace(self.root, self.variables.get("CNI_NETNS", ""))

    @property
    def leases(self) -> Path:
        return self.root / _LEASES / Path(self.config["name"]).name

    @property
    def holder(self) -> str:
        return f"{self.variables['CNI_CONTAINERID']} {self.interface}"


def _check(call: _Call) -> None:
    needed = ["CNI_CONTAINERID", "CNI_IFNAME", "CNI_PATH"]
    needed += ["CNI_NETNS"] if call.command == "ADD" else []
    if missing := [name for name in needed if not call.variables.get(name)]:
        raise _CniError(f"these variables are missing: {', '.join(missing)}", _BAD_ENVIRONMENT)
    if call.command not in ("ADD", "DEL") or "/" in call.interface or len(call.interface) > 15:
        raise _CniError(f"cannot {call.command} the interface {call.interface}", _BAD_ENVIRONMENT)
    if not call.config.get("name"):
        raise _CniError("the network has no name", _BAD_CONFIG)
    if call.config.get("cniVersion") not in _VERSIONS:
        raise _CniError(f"cniVersion must be one of {', '.join(_VERSIONS)}", _INCOMPATIBLE)


def _suffer_faults(call: _Call) -> None:
    facts = {"command": call.command, "interface": call.interface, "plugin": call.plugin}
    for file in (call.root / FAULTS).glob("*.json"):
        with contextlib.suppress(FileNotFoundError):
            fault = json.loads(file.read_text())
            message = fault.pop("message", "")
            if not fault.items() <= facts.items():
                continue
            if message:
                raise _CniError(message)
            while file.exists():
                time.sleep(0.01)


def _function(call: _Call) -> Path:
    config = call.config
    if call.plugin == "sriov":
        address, source = config.get("deviceID"), "deviceID"
    else:
        address = config.get("runtimeConfig", {}).get("deviceID") or config.get("pciBusID")
        source = "pciBusID, or runtimeConfig.deviceID for the capability deviceID"
    if not address:
        raise _CniError(f"{call.plugin} needs {source}")
    function = call.root / DEVICES / Path(address).name
    if not (function / "physfn" if call.plugin == "sriov" else function).exists():
        raise _CniError(f"{call.plugin} has no use for the PCI address {address}")
    return function


def _add(call: _Call) -> _Json:
    if call.plugin == "tuning":
        if "prevResult" not in call.config:
            raise _CniError("tuning must follow another plugin")
        return dict(call.config["prevResult"])
    function, netns = _function(call), call.netns
    if not netns.exists():
        raise _CniError(f"cannot open the network namespace {netns.path}")
    interface = {"name": call.interface, "sandbox": netns.path}
    if linked_name(function / "driver") not in _DPDK_DRIVERS:
        if not (found := sorted(function.glob("net/*"))):
            raise _CniError(f"{function.name} has no interface on the host")
        netns.take(found[0].name, call.interface)
        interface["mac"] = (netns.directory(call.interface) / "address").read_text().strip()
    return {"cniVersion": call.config["cniVersion"], "interfaces": [interface], "ips": _lease(call)}


def _lease(call: _Call) -> list[_Json]:
    ipam = call.config.get("ipam", {})
    ranges = [each[0] for each in ipam.get("ranges", [])] + ([ipam] if "subnet" in ipam else [])
    return [_lease_from(call, each["subnet"]) for each in ranges]


def _lease_from(call: _Call, subnet: str) -> _Json:
    network = ipaddress.ip_network(subnet)
    gateway = next(hosts := iter(network.hosts()))
    call.leases.mkdir(parents=True, exist_ok=True)
    for address in hosts:
        with contextlib.suppress(FileExistsError), (call.leases / str(address)).open("x") as lease:
            lease.write(call.holder)
            ip = {"address": f"{address}/{network.prefixlen}", "gateway": str(gateway)}
            old = {"version": str(network.version)} if call.config["cniVersion"] < "1" else {}
            return {**ip, **old, "interface": 0}
    raise _CniError(f"no address is left in {subnet}")


def _delete(call: _Call) -> None:
    if call.plugin == "tuning":
        return
    for lease in call.leases.glob("*"):
        with contextlib.suppress(FileNotFoundError):
            if lease.read_text() == call.holder:
                lease.unlink()
    if call.netns.path and not call.netns.exists() and call.plugin == "host-device":
        raise _CniError(f"cannot open the network namespace {call.netns.path}")
    if call.netns.exists() and call.interface in call.netns.interfaces():
        call.netns.give_back(call.interface)


def main(root: Path, plugin: str) -> int:
    if not (root / MARKER).is_file():
        sys.exit(f"{plugin}: this is a stand-in, and {root} is not a simulated root")
    variables = {name: value for name, value in os.environ.items() if name.startswith("CNI_")}
    try:
        call = _Call(root, plugin, variables, json.load(sys.stdin))
        with (root / CALLS).open("a") as calls:
            calls.write(json.dumps([plugin, call.command, variables, call.config]) + "\n")
        _check(call)
        _suffer_faults(call)
        if call.command == "ADD":
            json.dump(_add(call), sys.stdout)
        else:
            _delete(call)
    except (_CniError, OSError, ValueError) as error:
        json.dump({"code": getattr(error, "code", _OTHER), "msg": str(error)}, sys.stdout)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2]))
