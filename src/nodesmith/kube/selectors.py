"""Label selectors: as a field of an object, as a query, and as kubectl's `-l` flag.

A selector is checked when it is used, not when it is decoded, so that an object with a bad one
still reaches the cache and can be told what is wrong with it.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from nodesmith.errors import InputError
from nodesmith.kube.meta import Labels, Model
from nodesmith.kube.names import is_object_name

_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_NAME_RULE = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
_INTEGER = re.compile(r"[-+]?0*[0-9]{1,19}")
_FEW_VALUES = 64

_BLANKS = " \t\r\n"
_TERM = re.compile(
    r"""\s*(?:
        !\s*(?P<absent>[^\s!=<>(),]+)
      | (?P<key>[^\s!=<>(),]+)
        (?: \s*(?P<sign>==|!=|=|<|>)\s*+(?P<value>[^\s!=<>(),]*)
          | \s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\)
        )?
    )\s*+(?P<end>,|\Z)""",
    re.VERBOSE | re.ASCII,
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn"}


@lru_cache(maxsize=4096)
def check_label_key(key: str) -> None:
    """Raise InputError unless `key` can be the key of a label."""
    prefix, slash, name = key.rpartition("/")
    if slash and not is_object_name(prefix):
        raise InputError(f"{key!r} is not a label key: before '/' goes a lower-case DNS name")
    if not _NAME.fullmatch(name):
        raise InputError(f"{key!r} is not a label key: a name is {_NAME_RULE}")


@lru_cache(maxsize=4096)
def check_label_value(value: str) -> None:
    """Raise InputError unless `value` can be the value of a label."""
    if value and not _NAME.fullmatch(value):
        raise InputError(f"{value!r} is not a label value: a value is {_NAME_RULE}")


@lru_cache(maxsize=32)
def _check_many_values(values: tuple[str, ...]) -> None:
    """A selector is checked for each object that it is tried on, and may be a megabyte long."""
    for value in values:
        check_label_value(value)


class Requirement(Model):
    """A test of one label. The operator is In, NotIn, Exists or DoesNotExist."""

    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()

    def validate(self) -> None:
        """Raise InputError if Kubernetes would refuse this requirement."""
        check_label_key(self.key)
        self._check_operator()
        if len(self.values) > _FEW_VALUES:
            _check_many_values(self.values)
        else:
            for value in self.values:
                check_label_value(value)

    def _check_operator(self) -> None:
        if self.operator in ("In", "NotIn"):
            if not self.values:
                raise InputError(f"operator {self.operator} on label {self.key!r} needs values")
        elif self.operator in ("Exists", "DoesNotExist"):
            if self.values:
                raise InputError(f"operator {self.operator} on label {self.key!r} takes no values")
        else:
            raise InputError(
                f"unknown operator {self.operator!r} on label {self.key!r}: "
                "use In, NotIn, Exists or DoesNotExist"
            )

    def _holds(self, labels: Labels) -> bool:
        match self.operator:
            case "In":
                return labels.get(self.key) in self.values
            case "NotIn":
                return labels.get(self.key) not in self.values
            case "Exists":
                return self.key in labels
            case _:
                return self.key not in labels

    def _query(self) -> str:
        match self.operator, sorted(set(self.values)):
            case "Exists", _:
                return self.key
            case "DoesNotExist", _:
                return f"!{self.key}"
            case "In", [value]:
                return f"{self.key}={value}"
            case "NotIn", [value]:
                return f"{self.key}!={value}"
            case operator, values:
                return f"{self.key} {operator.lower()} ({','.join(values)})"


class _Comparison(Requirement):
    """`key>1` or `key<1`, which a query may hold but an object's selector may not."""

    def _check_operator(self) -> None:
        if _integer(self.values[0]) is None:
            raise InputError(f"{self._query()!r} must compare the label with a whole number")

    def _holds(self, labels: Labels) -> bool:
        actual, bound = _integer(labels.get(self.key, "")), int(self.values[0])
        return actual is not None and (actual > bound if self.operator == "Gt" else actual < bound)

    def _query(self) -> str:
        return f"{self.key}{'>' if self.operator == 'Gt' else '<'}{self.values[0]}"


class LabelSelector(Model):
    """Selects the objects whose labels pass every test. With no tests, it selects all."""

    match_labels: Labels = {}
    match_expressions: tuple[Requirement, ...] = ()

    @property
    def is_empty(self) -> bool:
        return not self.match_labels and not self.match_expressions

    def validate(self) -> None:
        """Raise InputError if Kubernetes would refuse this selector."""
        for key, value in self.match_labels.items():
            check_label_key(key)
            check_label_value(value)
        for requirement in self.match_expressions:
            requirement.validate()

    def matches(self, labels: Labels) -> bool:
        """Test the labels. An invalid selector raises InputError, whatever they are."""
        self.validate()
        for key, value in self.match_labels.items():
            if labels.get(key) != value:
                return False
        return all(requirement._holds(labels) for requirement in self.match_expressions)

    def __str__(self) -> str:
        """Return the value for a `labelSelector` query, or raise InputError."""
        # The syntax has no escapes: only validation keeps a value from adding terms of its own.
        self.validate()
        terms = [f"{key}={value}" for key, value in sorted(self.match_labels.items())]
        return ",".join(terms + [requirement._query() for requirement in self.match_expressions])


def node_label_selector(expressions: Iterable[Requirement]) -> LabelSelector:
    """Read a node selector's `matchExpressions`, which may also use Gt and Lt."""
    tests = []
    for test in expressions:
        is_comparison = test.operator in ("Gt", "Lt")
        if is_comparison and len(test.values) != 1:
            raise InputError(f"operator {test.operator} on label {test.key!r} takes one value")
        kind = _Comparison if is_comparison else Requirement
        tests.append(kind(key=test.key, operator=test.operator, values=test.values))
    return LabelSelector(match_expressions=tuple(tests))


def parse_selector(text: str) -> LabelSelector:
    """Read kubectl's `-l` syntax, such as `zone in (a,b),tier!=web,!spot`."""
    if not text.strip(_BLANKS):
        return LabelSelector()
    labels: dict[str, str] = {}
    expressions = []
    for term in _terms(text):
        if term["sign"] in ("=", "==") and term["key"] not in labels:
            labels[term["key"]] = term["value"]
        else:
            expressions.append(_requirement(term))
    selector = LabelSelector(match_labels=labels, match_expressions=tuple(expressions))
    selector.validate()
    return selector


def _terms(text: str) -> list[re.Match[str]]:
    terms: list[re.Match[str]] = []
    position = 0
    while not terms or terms[-1]["end"]:
        term = _TERM.match(text, position)
        if term is None:
            raise InputError(
                f"cannot read selector {text!r} from character {position + 1}: "
                "expected key, !key, key=value, key!=value, key in (a,b) or key notin (a,b)"
            )
        terms.append(term)
        position = term.end()
    return terms


def _requirement(term: re.Match[str]) -> Requirement:
    key, sign = term["key"], term["sign"]
    if term["absent"]:
        return Requirement(key=term["absent"], operator="DoesNotExist")
    if sign in ("<", ">"):
        return _Comparison(key=key, operator="Gt" if sign == ">" else "Lt", values=(term["value"],))
    if sign:
        return Requirement(key=key, operator=_OPERATORS[sign], values=(term["value"],))
    if term["word"]:
        values = {value.strip(_BLANKS) for value in term["values"].split(",")}
        return Requirement(key=key, operator=_OPERATORS[term["word"]], values=tuple(sorted(values)))
    return Requirement(key=key, operator="Exists")


def _integer(text: str) -> int | None:
    if len(text) <= 63 and _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63:
        return int(text)
    return None
