"""Which devices a node offers: for each, the policy that took it, or why none did. No I/O."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from types import MappingProxyType

from msgspec.structs import replace

from nodesmith.devices import attributes
from nodesmith.devices.api.node import Function, VirtualFunction
from nodesmith.devices.api.policy import PolicyConfig, SriovResourcePolicy
from nodesmith.devices.device import Device, device_name
from nodesmith.devices.matching import selects_node, sources_of, takes
from nodesmith.kube.core import Node
from nodesmith.kube.view import View

_NONE: Mapping[str, Device] = MappingProxyType({})


class Reason(StrEnum):
    OFFERED = "Offered"
    NO_POLICY = "NoPolicy"
    NOT_MATCHED = "NotMatched"
    USED_BY_HOST = "UsedByHost"
    NO_INTERFACE = "NoInterface"
    PARENT_SELECTED = "ParentSelected"
    RELATIVE_PREPARED = "RelativePrepared"
    CHANGING = "Changing"


@dataclass(frozen=True, slots=True)
class Verdict:
    address: str
    reason: Reason
    message: str
    # The first policy that matches it, even if it is withheld.
    policy: str = ""
    # Only if it is offered.
    device: Device | None = None


@dataclass(frozen=True, slots=True)
class _Rule:
    policy: str
    number: int
    config: PolicyConfig
    extra: attributes.Attributes

    def __str__(self) -> str:
        return f"configs[{self.number}] of policy {self.policy}"


def select(
    view: View,
    namespace: str,
    node: Node,
    inventory: Iterable[Function],
    *,
    prepared: Mapping[str, Device] = _NONE,
    changing: Collection[str] = (),
) -> list[Verdict]:
    """Judge each whole function, and after it each of its VFs.

    `prepared` has the devices that pods hold, by name, and `changing` the addresses of physical
    functions whose VFs are about to be made anew. Only the node's agent knows either.
    """
    judge = _Judge(list(_rules(view, namespace, node)), prepared, changing)
    return [verdict for function in inventory for verdict in judge.family(function)]


def offered(verdicts: Iterable[Verdict]) -> dict[str, Device]:
    return {verdict.device.name: verdict.device for verdict in verdicts if verdict.device}


def as_recorded(
    inventory: Iterable[Function], prepared: Mapping[str, Device]
) -> tuple[Function, ...]:
    """Return a scan in which each prepared device is as it was before a pod had it."""

    held = {device.address: device.found for device in prepared.values()}
    parents = {device.parent for device in prepared.values()}

    def function_of(function: Function) -> Function:
        if function.address in held or function.address not in parents:
            return held.get(function.address, function)
        return replace(function, vfs=tuple(map(vf_of, function.vfs)))

    def vf_of(vf: VirtualFunction) -> VirtualFunction:
        found = held.get(vf.address)
        return found.vfs[0] if found and found.vfs else vf

    return tuple(map(function_of, inventory))


def _rules(view: View, namespace: str, node: Node) -> Iterator[_Rule]:
    for policy in sorted(view.list(SriovResourcePolicy, namespace), key=lambda each: each.name):
        if selects_node(policy.spec.node_selector, node):
            for number, config in enumerate(policy.spec.configs):
                extra = attributes.merged(sources_of(config, view, namespace))
                yield _Rule(policy.name, number, config, extra)


_Objection = tuple[Reason, str]


@dataclass(frozen=True, slots=True)
class _Judge:
    rules: Sequence[_Rule]
    prepared: Mapping[str, Device]
    changing: Collection[str]

    def family(self, function: Function) -> Iterator[Verdict]:
        change = None
        if function.address in self.changing:
            change = Reason.CHANGING, f"the VFs of {function.address} are about to change"
        whole = self._verdict(function, None, change or self._held_vf(function))
        yield whole
        objection = change or self._against_vfs(function, whole)
        for vf in function.vfs:
            yield self._verdict(function, vf, objection)

    def _held_vf(self, function: Function) -> _Objection | None:
        if any(device.parent == function.address for device in self.prepared.values()):
            return Reason.RELATIVE_PREPARED, "a pod has one of its VFs"
        return None

    def _against_vfs(self, function: Function, whole: Verdict) -> _Objection | None:
        # Also while it waits for pods to give up its VFs, or new pods would keep it waiting.
        if whole.policy and whole.reason is not Reason.USED_BY_HOST:
            return Reason.PARENT_SELECTED, f"policy {whole.policy} takes all of {function.address}"
        if device_name(function.address) in self.prepared:
            return Reason.RELATIVE_PREPARED, f"a pod has all of {function.address}"
        return None

    def _verdict(
        self, function: Function, vf: VirtualFunction | None, objection: _Objection | None
    ) -> Verdict:
        address = (vf or function).address
        held = self.prepared.get(device_name(address))
        found = held.found if held else replace(function, vfs=(vf,)) if vf else function
        vf = next(iter(found.vfs), vf) if vf else None
        rule = next((rule for rule in self.rules if takes(rule.config, found, vf)), None)
        policy = rule.policy if rule else ""
        if withheld := (vf or found).withheld:
            return Verdict(address, Reason.USED_BY_HOST, withheld, policy)
        if vf and not found.interface:
            objection = objection or (Reason.NO_INTERFACE, f"{found.address} has no interface")
        if objection and (rule or vf):
            return Verdict(address, *objection, policy)
        if rule is None:
            return Verdict(address, *self._unmatched(vf))
        device = Device(
            address=address,
            parent=found.address if vf else "",
            attributes=attributes.combined(attributes.discovered(found, vf), rule.extra),
            found=found,
        )
        return Verdict(address, Reason.OFFERED, f"{rule} takes it", policy, device)

    def _unmatched(self, vf: VirtualFunction | None) -> _Objection:
        if not self.rules:
            return Reason.NO_POLICY, "no policy with a config selects this node"
        hint = "" if vf else ", and only one with pciAddresses can take a whole function"
        return Reason.NOT_MATCHED, f"no filter of this node's policies matches it{hint}"
