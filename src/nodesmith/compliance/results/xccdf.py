"""Findings as an XCCDF TestResult, and back."""

from lxml import etree

from nodesmith.compliance.content.xml import Element, Source, XmlError, elements, local_name
from nodesmith.compliance.results.findings import Finding, Findings

_XCCDF = "http://checklists.nist.gov/xccdf/1.2"
_ID = "xccdf_dev.nodesmith_testresult_findings"
_FORMAT = "nodesmith findings v1"
# A rule with several checks has a result for each, and the last of these words stands for all.
_WORSENING = (
    "notapplicable",
    "informational",
    "pass",
    "fixed",
    "notchecked",
    "unknown",
    "error",
    "fail",
)


class FindingsReader:
    """Gathers findings from the `TAGS` of a document, which may be a whole ARF report."""

    TAGS = ("rule-result", "set-value")

    def __init__(self, name: str) -> None:
        self._name = name
        self._rules: dict[str, Finding] = {}
        self._values: dict[str, str] = {}
        self.findings = Findings(self._rules, self._values)

    def add(self, element: Element) -> None:
        key = element.get("idref", "")
        if local_name(element) == "rule-result":
            self._add_rule(key, element)
        # A report also holds the content, whose profiles set values too.
        elif (parent := element.getparent()) is not None and local_name(parent) == "TestResult":
            self._values[key] = element.text or ""

    def _add_rule(self, rule: str, element: Element) -> None:
        result = element.findtext("{*}result", "").strip()
        if result == "notselected":
            return
        if result not in _WORSENING:
            raise XmlError(f"in {self._name}, rule {rule} has the unknown result {result!r}")
        earlier = self._rules.get(rule)
        if earlier is None or _WORSENING.index(result) > _WORSENING.index(earlier.result):
            self._rules[rule] = Finding(result, element.findtext("{*}message", ""))


def read_findings(source: Source, name: str) -> Findings:
    reader = FindingsReader(name)
    # Its target tells a result without rules from some other document.
    is_result = False
    for element in elements(source, name, (*reader.TAGS, "target")):
        is_result = True
        if local_name(element) in reader.TAGS:
            reader.add(element)
    if not is_result:
        raise XmlError(f"{name} holds no XCCDF TestResult")
    return reader.findings


def write_findings(findings: Findings) -> bytes:
    root = etree.Element(
        f"{{{_XCCDF}}}TestResult", {"id": _ID, "test-system": _FORMAT}, nsmap={None: _XCCDF}
    )
    _child(root, "target")
    for value, text in findings.values.items():
        _child(root, "set-value", text, idref=value)
    for rule, finding in findings.rules.items():
        element = _child(root, "rule-result", idref=rule)
        _child(element, "result", finding.result)
        if finding.message:
            _child(element, "message", _printable(finding.message), severity="info")
    return etree.tostring(root, encoding="utf-8")


def _child(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    element = etree.SubElement(parent, f"{{{_XCCDF}}}{tag}", attributes)
    element.text = text or None
    return element


def _printable(text: str) -> str:
    """A message may quote a node's files, and XML cannot hold every character."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else " " for letter in text)
