"""Users' regular expressions, in Go's syntax. RE2 takes linear time, whatever they say."""

from functools import lru_cache
from typing import Any

from nodesmith.errors import InputError

MAX_LENGTH = 1024
# Bounds the time that compiling takes, too.
_MAX_MEMORY = 1 << 18


@lru_cache(maxsize=1024)
def _compiled(pattern: str, ignore_case: bool) -> Any:
    """Return the expression or, as text, what is wrong with it."""
    import re2

    if len(pattern) > MAX_LENGTH:
        return f"a regular expression has at most {MAX_LENGTH} characters, not {len(pattern)}"
    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    options.max_mem, options.case_sensitive = _MAX_MEMORY, not ignore_case
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        return f"{pattern!r} is not a regular expression in RE2's syntax: {cause}"


def _expression(pattern: str, *, ignore_case: bool = False) -> Any:
    compiled = _compiled(pattern, ignore_case)
    if isinstance(compiled, str):
        raise InputError(compiled)
    return compiled


def pattern_problem(pattern: str, *, ignore_case: bool = False) -> str:
    """Say why the pattern cannot be used, if it cannot."""
    compiled = _compiled(pattern, ignore_case)
    return compiled if isinstance(compiled, str) else ""


def found_in(pattern: str, text: str) -> bool:
    """Whether the pattern matches any part of the text. A bad one raises InputError."""
    return _expression(pattern).search(text) is not None


@lru_cache(maxsize=4096)
def is_listed(patterns: tuple[str, ...], text: str) -> bool:
    """Whether one of the patterns matches the whole text, in any case."""
    return any(_expression(each, ignore_case=True).fullmatch(text) for each in patterns)
