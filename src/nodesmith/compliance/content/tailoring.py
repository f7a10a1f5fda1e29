"""Reads an XCCDF tailoring file."""

from collections.abc import Mapping
from dataclasses import dataclass

from nodesmith.compliance.content.model import ProfileInfo
from nodesmith.compliance.content.xccdf import read_profile
from nodesmith.compliance.content.xml import MIB, XmlError, elements
from nodesmith.compliance.names import TAILORING_KEY, TAILORING_NAMESPACE

MAX_BYTES = 4 * MIB
_MANUAL_RULE = f"{{{TAILORING_NAMESPACE}}}manual-rule"


@dataclass(frozen=True, slots=True)
class Tailoring:
    # By id.
    profiles: Mapping[str, ProfileInfo]
    # The ids of rules.
    manual_rules: frozenset[str] = frozenset()

    def is_manual(self, rule_id: str) -> bool:
        return rule_id in self.manual_rules


def read_tailoring(data: bytes) -> Tailoring:
    """Read it bare, or wrapped in a data stream collection."""
    profiles, manual = {}, set[str]()
    for element in elements(data, TAILORING_KEY, ("Profile",), max_bytes=MAX_BYTES):
        if next(element.iterancestors("{*}Tailoring"), None) is not None:
            profile = read_profile(element, TAILORING_KEY)
            profiles[profile.id] = profile
            manual.update(rule.get("idref", "") for rule in element.iter(_MANUAL_RULE))
    if not profiles:
        raise XmlError(f"{TAILORING_KEY} is not an XCCDF Tailoring with a Profile")
    return Tailoring(profiles, frozenset(manual))
