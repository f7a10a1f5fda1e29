"""What an OVAL definition looks at, through its tests, objects, variables and other definitions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice, product

from lxml import etree

from nodesmith.compliance.content.xml import Element, local_name

SECTIONS = ("definitions", "tests", "objects", "states", "variables")

_MAX_PATHS = 100
_MAX_PATH_LENGTH = 4096
_MAX_INDIRECTION = 8
_ATTRIBUTES = etree.XPath(
    "descendant-or-self::*/@*[starts-with(., 'oval:')][name() != 'id']", smart_strings=False
)
_TEXTS = ("{*}object_reference", "{*}filter", "{*}var_ref")


@dataclass(frozen=True, slots=True)
class _Variable:
    id: str


# Texts that are joined. Each is one of several literals, or whatever a variable holds.
_Recipe = tuple[tuple[str, ...] | _Variable, ...]


class OvalGraph:
    def __init__(self) -> None:
        self._references: dict[str, tuple[str, ...]] = {}
        self._probes: dict[str, str] = {}
        # For an object its path, and for a variable its value.
        self._paths: dict[str, _Recipe] = {}
        self._variables: dict[str, _Recipe] = {}

    def add(self, element: Element) -> None:
        """Take in a child of one of the `SECTIONS`."""
        own_id = element.get("id", "")
        texts = ((found.text or "").strip() for found in element.iter(*_TEXTS))
        self._references[own_id] = (
            *self._references.get(own_id, ()),
            *_ATTRIBUTES(element),
            *texts,
        )
        kind, _, role = local_name(element).rpartition("_")
        if role in ("test", "object"):
            self._probes[own_id] = kind
        if role == "object" and (path := _path(element)):
            self._paths[own_id] = path
        elif role == "variable" and (value := _value(element)):
            self._variables[own_id] = value

    def reach(self, definitions: Iterable[str]) -> set[str]:
        """Return the ids of all that the definitions depend on."""
        seen, waiting = set(), list(definitions)
        while waiting:
            if (current := waiting.pop()) not in seen:
                seen.add(current)
                waiting += self._references.get(current, ())
        return seen

    def link(self, name: str, targets: Iterable[str]) -> None:
        """Let a platform's name stand for the definitions and platforms that decide it."""
        self._references[name] = tuple(targets)

    def probes(self, reached: Iterable[str]) -> frozenset[str]:
        return frozenset(self._probes[found] for found in reached if found in self._probes)

    def paths(self, reached: Iterable[str], external: Mapping[str, str]) -> frozenset[str]:
        """`external` has the values of the variables that come from XCCDF."""
        known: dict[str, list[str]] = {name: [text] for name, text in external.items()}
        recipes = (self._paths[found] for found in reached if found in self._paths)
        return frozenset(path for recipe in recipes for path in self._texts(recipe, known, 0))

    def _texts(self, recipe: _Recipe, known: dict[str, list[str]], depth: int) -> list[str]:
        choices: list[Iterable[str]] = []
        for part in recipe:
            if isinstance(part, _Variable) and part.id not in known:
                known[part.id] = []
                if (value := self._variables.get(part.id)) and depth < _MAX_INDIRECTION:
                    known[part.id] = self._texts(value, known, depth + 1)
            choices.append(known[part.id] if isinstance(part, _Variable) else part)
        combinations = islice(product(*choices), _MAX_PATHS)
        return ["".join(each) for each in combinations if sum(map(len, each)) <= _MAX_PATH_LENGTH]


def _path(item: Element) -> _Recipe:
    if whole := _entity(item.find("{*}filepath")):
        return whole
    folder, name = _entity(item.find("{*}path")), _entity(item.find("{*}filename"))
    return (*folder, ("/",), *name) if folder and name else folder


def _entity(entity: Element | None) -> _Recipe:
    if entity is None or entity.get("operation", "equals") != "equals":
        return ()
    if variable := entity.get("var_ref"):
        return (_Variable(variable),)
    text = (entity.text or "").strip()
    return ((text.rstrip("/") or text,),) if text else ()


def _value(variable: Element) -> _Recipe:
    """Return nothing for a value that only a scan can work out."""
    if constants := tuple(value.text or "" for value in variable.iterchildren("{*}value")):
        return (constants,)
    parts: list[tuple[str, ...] | _Variable] = []
    for component in variable.iterdescendants():
        match local_name(component):
            case "literal_component":
                parts.append((component.text or "",))
            case "variable_component":
                parts.append(_Variable(component.get("var_ref", "")))
            case other if other != "concat":
                return ()
    return tuple(parts)
