"""Writes the XCCDF tailoring. The same profile always gives the same text."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from nodesmith.compliance.api.content import TailoredProfile
from nodesmith.compliance.names import TAILORED_PREFIX, TAILORING_NAMESPACE
from nodesmith.compliance.pods.parts import COPIED_CONTENT
from nodesmith.compliance.tailoring.references import NOT_XML, References

_XCCDF = "http://checklists.nist.gov/xccdf/1.2"
_PREFIX = "xccdf-1.2"
_EPOCH = "1970-01-01T00:00:00Z"


def tailoring_xml(tailored: TailoredProfile, references: References) -> str:
    name, created = tailored.name, tailored.metadata.creation_timestamp
    root = Element(
        f"{_PREFIX}:Tailoring",
        {f"xmlns:{_PREFIX}": _XCCDF, "id": f"xccdf_compliance.openshift.io_tailoring_{name}"},
    )
    file = references.bundle.spec.content_file if references.bundle else ""
    _add(root, "benchmark", href=f"{COPIED_CONTENT}/{file}")
    _add(root, "version", "1", time=created.isoformat() if created else _EPOCH)
    extends = {"extends": references.base.id} if references.base else {}
    profile = _add(root, "Profile", "", id=TAILORED_PREFIX + name, **extends)
    _add(profile, "title", tailored.spec.title, override="true")
    _add(profile, "description", tailored.spec.description, override="true")
    _add_choices(profile, references)
    indent(root)
    text = NOT_XML.sub(" ", tostring(root, encoding="unicode"))
    # A parser would read a bare carriage return as a line feed.
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + text.replace("\r", "&#13;") + "\n"


def _add_choices(profile: Element, references: References) -> None:
    selected = [choice.rule for choice in references.choices if choice.is_selected]
    for group in dict.fromkeys(group for rule in selected for group in rule.groups):
        _add(profile, "select", idref=group, selected="true")
    for choice in references.choices:
        state = "true" if choice.is_selected else "false"
        select = _add(profile, "select", idref=choice.rule.id, selected=state)
        if choice.rationale:
            _add(select, "remark", choice.rationale)
    for value_id, text in references.values.items():
        _add(profile, "set-value", text, idref=value_id)
    if manual := [choice.rule.id for choice in references.choices if choice.is_manual]:
        metadata = _add(profile, "metadata")
        for rule_id in manual:
            SubElement(metadata, "manual-rule", xmlns=TAILORING_NAMESPACE, idref=rule_id)


def _add(parent: Element, tag: str, text: str = "", /, **attributes: str) -> Element:
    element = SubElement(parent, f"{_PREFIX}:{tag}", attributes)
    element.text = text
    return element
