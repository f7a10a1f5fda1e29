"""Turns msgspec's complaint about a value into the path of a field and words for a user."""

import re
from bisect import bisect_left
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any

from nodesmith.kube.manifests.errors import FieldPath
from nodesmith.kube.manifests.shapes import choices_at

_MESSAGE = re.compile(r"(.*?)(?: - at (?:`key` in )?`\$([^`]*)`)?", re.DOTALL)
_FIELD = re.compile(r"Object (missing required|contains unknown) field `(.*)`", re.DOTALL)
_WRONG_TYPE = re.compile(r"Expected `([^`]+)`, got `([^`]+)`")
_INDEX = re.compile(r"\[(\d+)\]")
_SOME_KEY = "[...]"
_TYPE_WORDS = {
    "str": "a string",
    "int": "an integer",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a mapping",
    "datetime": "a timestamp",
    "bytes": "a base64 string",
}


def explain(
    message: str, value: Any, kind: type, still_fails: Callable[[], bool]
) -> tuple[FieldPath, str]:
    """Return the field that `message` is about, and what is wrong with it.

    `still_fails` decodes `value` again, and says whether it gives the same message.
    """
    parts = _MESSAGE.fullmatch(message)
    problem, where = (parts[1], parts[2] or "") if parts else (message, "")
    path = _follow(where, value, still_fails)

    if field := _FIELD.fullmatch(problem):
        if field[1] == "missing required":
            return (*path, field[2]), "this field is required"
        return (*path, field[2]), _unknown_field(field[2], choices_at(kind, value, path))
    if types := _WRONG_TYPE.fullmatch(problem):
        return path, _wrong_type(types[1].split(" | "), types[2])
    if problem.startswith("Invalid enum value") and (choices := choices_at(kind, value, path)):
        return path, f"expected one of {', '.join(choices)}"
    problem = re.sub(r"`(\w+)`", lambda name: _TYPE_WORDS.get(name[1], name[0]), problem)
    return path, re.sub(r"^(Expected|Invalid|Number)\b", lambda word: word[0].lower(), problem)


def _follow(where: str, value: Any, still_fails: Callable[[], bool]) -> FieldPath:
    """Follow a path in msgspec's notation, such as `.spec.rules[0].labels[...]`."""
    path: list[str | int] = []
    while where:
        step: str | int
        if isinstance(value, list) and (index := _INDEX.match(where)):
            step, where = int(index[1]), where[index.end() :]
        elif isinstance(value, dict) and where.startswith(_SOME_KEY):
            step, where = _failing_key(value, still_fails), where.removeprefix(_SOME_KEY)
        elif isinstance(value, dict) and (keys := [k for k in value if _leads(k, where)]):
            step = max(keys, key=len)
            where = where.removeprefix(f".{step}")
        else:
            break
        path.append(step)
        value = value[step]
    return tuple(path)


def _leads(key: str, where: str) -> bool:
    return where == f".{key}" or where.startswith((f".{key}.", f".{key}["))


def _failing_key(mapping: dict[str, Any], still_fails: Callable[[], bool]) -> str:
    """msgspec does not say which key it was at, so find the fewest entries that still fail."""
    entries = list(mapping.items())

    def fails_up_to(last: int) -> bool:
        mapping.clear()
        mapping.update(entries[: last + 1])
        return still_fails()

    index = bisect_left(range(len(entries) - 1), True, key=fails_up_to)
    mapping.update(entries)
    return entries[index][0]


def _unknown_field(name: str, known: list[str]) -> str:
    by_lower_case = {field.lower(): field for field in known}
    if nearest := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"unknown field: did you mean {by_lower_case[nearest[0]]}?"
    return f"unknown field: expected one of {', '.join(known)}" if known else "unknown field"


def _wrong_type(expected: list[str], actual: str) -> str:
    wanted = " or ".join(_TYPE_WORDS.get(name, name) for name in expected if name != "null")
    found = "a boolean" if actual == "bool" else _TYPE_WORDS.get(actual, actual)
    cure = ": put it in quotes" if "str" in expected and actual in ("bool", "int", "float") else ""
    return f"expected {wanted or 'null'}, got {found}{cure}"
