"""What the parts of one agent share."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from nodesmith.devices.agent.options import AgentOptions
from nodesmith.devices.api.node import DrainRequest, Function
from nodesmith.devices.device import Device
from nodesmith.devices.host.paths import under
from nodesmith.kube.meta import Condition
from nodesmith.runtime.context import Context
from nodesmith.runtime.live import Live


@dataclass(frozen=True, slots=True)
class Local:
    """Each `Live` has one writer, named beside it. None stands for "not known yet"."""

    context: Context
    options: AgentOptions
    # The publisher: the latest scan, and by name the devices that policies select.
    inventory: Live[tuple[Function, ...] | None] = field(default_factory=lambda: Live(None))
    offered: Live[Mapping[str, Device] | None] = field(default_factory=lambda: Live(None))
    # The kubelet plugin: by name, the devices that its checkpoint holds for pods.
    prepared: Live[Mapping[str, Device] | None] = field(default_factory=lambda: Live(None))
    # The VF keeper: physical functions that are about to change, so that neither they nor their
    # VFs may be offered or prepared, and the drain that it waits for.
    changing: Live[frozenset[str]] = field(default_factory=lambda: Live(frozenset()))
    drain_request: Live[DrainRequest | None] = field(default_factory=lambda: Live(None))
    # The NRI plugin: why a pod that started now would get no interface. While there is a reason,
    # a claim that needs CNI is not newly prepared.
    cannot_attach: Live[str] = field(default_factory=lambda: Live(""))
    # Anyone, through `report`: the conditions of this node's NodeDevices.
    conditions: Live[Mapping[str, Condition]] = field(default_factory=lambda: Live({}))
    # Held while the host is scanned or VFs are changed, so that nobody sees them half-way. The
    # plugin needs it only for what is `changing`: scans and plans pass over what is `prepared`.
    hardware: asyncio.Lock = field(default_factory=asyncio.Lock)
    # Set to ask the publisher for a new scan.
    rescan: asyncio.Event = field(default_factory=asyncio.Event)

    def path(self, host_path: str) -> Path:
        return under(self.options.host_root, host_path)

    def report(self, condition: Condition) -> None:
        self.conditions.set({**self.conditions.value, condition.type: condition})
