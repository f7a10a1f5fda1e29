"""What a policy's selectors and filters match. No I/O."""

from contextlib import suppress

from nodesmith.devices.api.node import Function, VirtualFunction
from nodesmith.devices.api.policy import (
    DeviceAttributes,
    NodeSelector,
    NodeTerm,
    PolicyConfig,
    ResourceFilter,
)
from nodesmith.errors import InputError
from nodesmith.kube.core import Node
from nodesmith.kube.selectors import node_label_selector
from nodesmith.kube.view import View

_LINK_TYPES = {"eth": "ethernet", "ib": "infiniband"}


def selects_node(selector: NodeSelector | None, node: Node) -> bool:
    if selector is None or not selector.node_selector_terms:
        return True
    return any(_term_holds(term, node) for term in selector.node_selector_terms)


def check_term(term: NodeTerm) -> None:
    """Raise InputError if Kubernetes would refuse this term in a pod's affinity."""
    node_label_selector(term.match_expressions).validate()
    for test in term.match_fields:
        if test.key != "metadata.name":
            raise InputError(f"matchFields knows only metadata.name, not {test.key!r}")
        if test.operator not in ("In", "NotIn") or len(test.values) != 1:
            raise InputError("matchFields takes In or NotIn, with one value: use a term a node")


def _term_holds(term: NodeTerm, node: Node) -> bool:
    try:
        check_term(term)
    except InputError:
        return False
    return node_label_selector(term.match_expressions).matches(node.metadata.labels) and all(
        (node.name in test.values) == (test.operator == "In") for test in term.match_fields
    )


def sources_of(config: PolicyConfig, view: View, namespace: str) -> list[DeviceAttributes]:
    """Return the DeviceAttributes that a config selects. An invalid selector selects none."""
    if selector := config.device_attributes_selector:
        with suppress(InputError):
            found = view.list(DeviceAttributes, namespace)
            return [each for each in found if selector.matches(each.metadata.labels)]
    return []


def takes(config: PolicyConfig, function: Function, vf: VirtualFunction | None) -> bool:
    """Whether a config matches a whole function, or one of its VFs."""
    if not config.resource_filters:
        return vf is not None
    return any(_passes(each, function, vf) for each in config.resource_filters)


def _passes(wanted: ResourceFilter, function: Function, vf: VirtualFunction | None) -> bool:
    if vf is None and not wanted.pci_addresses:
        return False
    own = vf or function
    link_types = (_LINK_TYPES.get(wanted.link_type, wanted.link_type),) if wanted.link_type else ()
    tests = (
        (wanted.pci_addresses, own.address),
        (wanted.vendors, function.vendor),
        (wanted.devices, own.device_id),
        (wanted.pf_names, function.interface if vf else ""),
        (wanted.pf_pci_addresses, function.address if vf else ""),
        (wanted.drivers, own.driver),
        (link_types, function.link_type),
    )
    return all(not values or (actual and actual in values) for values, actual in tests)
