"""Reads a SCAP source data stream, or a bare XCCDF benchmark, in one pass."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from nodesmith.compliance.content import oval, xccdf
from nodesmith.compliance.content.model import Benchmark, ProfileInfo, RuleInfo, ValueInfo
from nodesmith.compliance.content.prose import plain_text, verbatim
from nodesmith.compliance.content.xml import Element, XmlError, elements, local_name

_XCCDF = ("Rule", "Value", "Profile", "platform", "version")
_OCIL = ("questionnaires", "test_actions", "questions")


def read_benchmark(path: Path) -> Benchmark:
    """Return the stream's first benchmark, which is the one that `oscap` evaluates."""
    reader = _Reader(path.name)
    sections = (*oval.SECTIONS, *_OCIL, "cpe-list", "platform-specification")
    for element in elements(path, path.name, _XCCDF, children_of=sections):
        reader.add(element)
    return reader.benchmark()


@dataclass(frozen=True, slots=True)
class _Draft:
    """A rule whose checks may come later in the stream."""

    rule: RuleInfo
    definitions: tuple[str, ...]
    questionnaires: tuple[str, ...]
    exports: dict[str, str]


class _Reader:
    def __init__(self, source: str) -> None:
        self._source = source
        self._id: str | None = None
        self._version = ""
        self._drafts: list[_Draft] = []
        self._values: dict[str, ValueInfo] = {}
        self._profiles: dict[str, ProfileInfo] = {}
        # By the id of a group, or of the benchmark.
        self._platforms: dict[str, list[str]] = defaultdict(list)
        self._platform_names: list[str] = []
        self._unselected_groups: set[str] = set()
        self._oval = oval.OvalGraph()
        # From a questionnaire to its action, from that to its question, and from that to its text.
        self._ocil: dict[str, str] = {}

    def add(self, element: Element) -> None:
        parent = element.getparent()
        if parent is None:
            return
        own_id = element.get("id", "")
        match local_name(parent):
            case "Benchmark" | "Group" if self._is_in_first_benchmark(element):
                self._add_item(element, parent)
            case section if section in oval.SECTIONS:
                self._oval.add(element)
            case "questionnaires":
                self._ocil[own_id] = element.findtext(".//{*}test_action_ref", "").strip()
            case "test_actions":
                self._ocil[own_id] = element.get("question_ref", "")
            case "questions" if (text := element.find("{*}question_text")) is not None:
                self._ocil[own_id] = _instructions(verbatim(text))
            case "cpe-list":
                checks = [(check.text or "").strip() for check in element.iter("{*}check")]
                self._add_platform(element.get("name", ""), checks)
            case "platform-specification":
                facts = element.iter("{*}check-fact-ref", "{*}fact-ref")
                targets = [fact.get("id-ref") or fact.get("name", "") for fact in facts]
                self._add_platform(f"#{own_id}", targets)

    def _is_in_first_benchmark(self, element: Element) -> bool:
        for benchmark in element.iterancestors("{*}Benchmark"):
            if self._id is None:
                self._id = benchmark.get("id", "")
            return self._id == benchmark.get("id", "")
        return False

    def _add_platform(self, name: str, targets: list[str]) -> None:
        if targets:
            self._platform_names.append(name)
            self._oval.link(name, targets)

    def _add_item(self, element: Element, parent: Element) -> None:
        match local_name(element):
            case "platform":
                self._platforms[parent.get("id", "")].append(element.get("idref", ""))
            case "version" if local_name(parent) == "Benchmark":
                self._version = plain_text(element)
            case "Value":
                value = xccdf.read_value(element, self._source)
                self._values[value.id] = value
            case "Profile":
                profile = xccdf.read_profile(element, self._source)
                self._profiles[profile.id] = profile
            case "Rule" if not xccdf.flag(element, "abstract"):
                self._add_rule(element)

    def _add_rule(self, element: Element) -> None:
        groups = {group.get("id", ""): group for group in element.iterancestors("{*}Group")}
        self._unselected_groups.update(
            name
            for name, group in groups.items()
            if not xccdf.flag(group, "selected", default=True)
        )
        rule = replace(xccdf.read_rule(element, self._source), groups=tuple(reversed(groups)))
        checks = (xccdf.checks_of(element, system) for system in (xccdf.OVAL, xccdf.OCIL))
        definitions, questionnaires = checks
        self._drafts.append(_Draft(rule, definitions, questionnaires, xccdf.exports_of(element)))

    def benchmark(self) -> Benchmark:
        if self._id is None:
            raise XmlError(f"{self._source} is not a SCAP data stream: it has no XCCDF Benchmark")
        return Benchmark(
            id=self._id,
            version=self._version,
            platforms=tuple(self._platforms[self._id]),
            rules={draft.rule.id: self._complete(draft) for draft in self._drafts},
            values=self._values,
            profiles=self._profiles,
            platform_probes={
                name: self._oval.probes(self._oval.reach([name])) for name in self._platform_names
            },
            unselected_groups=frozenset(self._unselected_groups),
        )

    def _complete(self, draft: _Draft) -> RuleInfo:
        rule, reached = draft.rule, self._oval.reach(draft.definitions)
        external = {
            variable: self._values[value].default
            for variable, value in draft.exports.items()
            if value in self._values
        }
        inherited = [name for group in rule.groups for name in self._platforms[group]]
        action = self._ocil.get(next(iter(draft.questionnaires), ""), "")
        question = self._ocil.get(action, "")
        return replace(
            rule,
            instructions=self._ocil.get(question, ""),
            definition=next(iter(draft.definitions), ""),
            probes=self._oval.probes(reached),
            paths=self._oval.paths(reached, external),
            values=tuple(dict.fromkeys(draft.exports.values())),
            platforms=tuple(dict.fromkeys((*rule.platforms, *inherited))),
        )


def _instructions(question: str) -> str:
    """Drop the last line, which asks whether the rule failed."""
    lines = [line.strip() for line in question.strip().split("\n")]
    return "\n".join(lines[:-1] or lines).strip()
