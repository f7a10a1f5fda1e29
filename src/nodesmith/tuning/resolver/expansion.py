"""Expands `${variable}` and `${f:function}`, and keeps track of what cannot be known."""

import re
from itertools import islice

from nodesmith.tuning.resolver.budget import Budget
from nodesmith.tuning.resolver.functions import FailedAssertionError, Functions
from nodesmith.tuning.resolver.result import (
    Fault,
    FaultError,
    Flaw,
    Origin,
    Setting,
    UnknowableError,
    Unresolved,
)

# Stands for text that only the node knows. Whatever is made from it is unknown too.
UNKNOWN = "\0"

VARIABLE = re.compile(r"(?<!\\)\$\{(\w+)\}")
_ESCAPED_VARIABLE = re.compile(r"\\(\$\{\w+\})")
_BRACE = re.compile(r"(\$\{|\})")
_COLON = re.compile(r"(?<!\\):")
_ESCAPED_CALL = "\\${f:"


def known(text: str) -> str | None:
    return None if UNKNOWN in text else text


def unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] == text[-1] == '"' and "\n" not in text
    return text[1:-1] if is_quoted else text


class Expander:
    """Holds the variables of one load."""

    def __init__(self, functions: Functions, budget: Budget) -> None:
        self.functions = functions
        self.unresolved: dict[Unresolved, None] = {}
        self.variables: dict[str, Setting] = {}
        self._budget = budget
        self._values: dict[str, str] = {}
        self._may_lack_variables = False

    def note(self, origin: Origin, reason: str) -> None:
        self.unresolved[Unresolved(origin, reason)] = None

    def define(self, name: str, text: str, origin: Origin, value: str) -> None:
        self._values[name] = value
        self.variables[name] = Setting(known(value), origin, text)

    def doubt_variables(self) -> None:
        """Something that could not be read may have set any variable."""
        self._may_lack_variables = True
        self._budget.spend(len(self.variables))
        for name, setting in self.variables.items():
            self.define(name, setting.text, setting.origin, UNKNOWN)

    def expand(self, text: str, origin: Origin, *, certain: bool = True) -> str:
        """Unless it is `certain` that TuneD expands this text, no assertion in it fails."""
        self._budget.spend_on(text)
        if "${" not in text:
            return text
        text = _ESCAPED_VARIABLE.sub(r"\1", VARIABLE.sub(self._value_of, text))
        return "\n".join(map(_unescaped, self._call_all(text, origin, certain).split("\n")))

    def _value_of(self, reference: re.Match[str]) -> str:
        value = self._values.get(reference[1], UNKNOWN if self._may_lack_variables else None)
        self._budget.spend_on(value or "")
        return reference[0] if value is None else value

    def _call_all(self, text: str, origin: Origin, certain: bool) -> str:
        """Call the innermost first. A result is not searched for further calls."""
        self._budget.spend(text.count("${") + text.count("}") + text.count("\n"))
        tokens = filter(None, _BRACE.split(text))
        done: list[str] = []
        # Where in `done` each open brace is.
        opened: list[int] = []
        for token in tokens:
            if token == "}" and not opened:
                return "".join([*done, token, *tokens])  # TuneD gives up on the rest.
            if token == "${":
                opened.append(len(done))
            if token != "}":
                done.append(token)
                continue
            start = opened.pop()
            call = "".join(done[start:])
            del done[start:]
            self._budget.spend_on(call)
            is_escaped = bool(done) and done[-1].endswith("\\")
            result = None if is_escaped else self._call(call, origin, certain)
            if result != "":
                done.append(call + "}" if result is None else result)
            elif not done:
                # After a call that leaves nothing at the very start, TuneD overlooks a character.
                done.extend(islice(tokens, 1))
        return "".join(done)

    def _call(self, call: str, origin: Origin, certain: bool) -> str | None:
        if not call.startswith("${f:"):
            return None
        if UNKNOWN in call:
            return UNKNOWN
        self._budget.spend(call.count(":"))
        _, name, *arguments = (part.replace("\\:", ":") for part in _COLON.split(call))
        try:
            return self.functions.call(name, arguments)
        except FailedAssertionError as error:
            if certain:
                raise FaultError(Fault(Flaw.ASSERTION, origin, str(error))) from error
            self.note(origin, f"if this line applies, {error}")
        except UnknowableError as error:
            self.note(origin, str(error))
        return UNKNOWN


def _unescaped(line: str) -> str:
    """TuneD drops the backslash of a line's first escaped call only."""
    before, found, after = line.partition(_ESCAPED_CALL)
    return before + found[1:] + after if "}" in after else line
