"""A rule's label tests: read from a Tuned, and tried on a node."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from nodesmith.errors import InputError
from nodesmith.kube.core import PODS_BY_NODE, Node
from nodesmith.kube.meta import Labels, to_json
from nodesmith.kube.view import View
from nodesmith.tuning.api import Match

MAX_DEPTH = 32
_TEXT_FIELDS = ("label", "value", "type")


class MalformedMatchError(InputError):
    """A node reached a test that cannot be read, so nobody can say whether the rule selects it."""


@dataclass(frozen=True, slots=True)
class LabelTest:
    """Holds if the label test does and so does one of `nested`, if there are any."""

    label: str | None = None
    value: str | None = None
    of_pods: bool = False
    nested: tuple["LabelTest", ...] = ()
    defect: str = ""

    def passes(self, labels: Labels) -> bool:
        actual = labels.get(self.label or "")
        return actual is not None and self.value in (None, actual)

    def __str__(self) -> str:
        pair = self.label if self.value is None else f"{self.label}={self.value}"
        return f"{'pod' if self.of_pods else 'node'} label {pair}"


def read_tests(matches: Iterable[Match], path: str) -> tuple[LabelTest, ...]:
    """Return the tests of the field at `path`. A malformed one carries its `defect`."""
    return _read_list([to_json(match) for match in matches], path, depth=1)


def walk(tests: Iterable[LabelTest]) -> Iterator[LabelTest]:
    for test in tests:
        yield test
        yield from walk(test.nested)


def first_pass(tests: tuple[LabelTest, ...], node: Node, view: View) -> list[LabelTest] | None:
    """Return the chain of tests by which the list holds for the node, or None if it does not.

    Pods are looked at only if a pod test is reached.
    """
    if not tests:
        return []
    for test in tests:
        if _holds(test, node, view) and (rest := first_pass(test.nested, node, view)) is not None:
            return rest if test.label is None else [test, *rest]
    return None


def _holds(test: LabelTest, node: Node, view: View) -> bool:
    if test.defect:
        raise MalformedMatchError(test.defect)
    if not test.label:
        return test.label is None
    if not test.of_pods:
        return test.passes(node.metadata.labels)
    pods = view.lookup(PODS_BY_NODE, node.name)
    return any(test.passes(pod.metadata.labels) and not pod.is_finished for pod in pods)


def _read_list(items: list[Any], path: str, depth: int) -> tuple[LabelTest, ...]:
    return tuple(_read(item, f"{path}[{number}]", depth) for number, item in enumerate(items))


def _read(item: object, path: str, depth: int) -> LabelTest:
    if depth > MAX_DEPTH:
        outermost = path.partition("].match")[0]
        return LabelTest(defect=f"{outermost}].match nests more than {MAX_DEPTH} levels deep.")
    if not isinstance(item, dict):
        return LabelTest(defect=f"{path} must be an object with a label.")
    if defect := _find_defect(item, path):
        return LabelTest(defect=defect)
    return LabelTest(
        label=item.get("label"),
        value=item.get("value"),
        of_pods=item.get("type") == "pod",
        nested=_read_list(item.get("match") or [], f"{path}.match", depth + 1),
    )


def _find_defect(item: Mapping[str, object], path: str) -> str:
    for name, value in item.items():
        # Ignoring a misspelt field would select more nodes than its author meant.
        if name not in (*_TEXT_FIELDS, "match"):
            return f"{path}.{name} is unknown: a test has label, value, type and match."
        if name in _TEXT_FIELDS and not isinstance(value, str | None):
            return f"{path}.{name} must be a string: put it in quotes."
        if name == "match" and not isinstance(value, list | None):
            return f"{path}.match must be a list of tests."
    return ""
