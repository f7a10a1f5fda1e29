"""Command lines as Go's pflag reads them, for the `compat` commands."""

import difflib
import ipaddress
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from nodesmith.errors import InputError
from nodesmith.runtime.settings import check_namespace

# From a flag's text to its value. It raises InputError, without naming the flag.
Reader = Callable[[str], Any]

_DEBUG_VERBOSITY = 4
_INTEGER = re.compile(r"[-+]?[0-9][0-9a-fA-FoOxX_]{0,31}")
_OCTAL = re.compile(r"[-+]?0[0-9_]+")


def boolean(text: str) -> bool:
    if text in ("1", "t", "T", "true", "True", "TRUE"):
        return True
    if text in ("0", "f", "F", "false", "False", "FALSE"):
        return False
    raise InputError(f"{text!r} is neither true nor false")


def integer(least: int, most: int = 2**31 - 1) -> Reader:
    def read(text: str) -> int:
        try:
            number = int(text, 8 if _OCTAL.fullmatch(text) else 0)
        except ValueError:
            number = None
        if number is None or not _INTEGER.fullmatch(text) or not least <= number <= most:
            raise InputError(f"{text!r} is not a whole number from {least} to {most}")
        return number

    return read


def positive_number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise InputError(f"{text!r} is not a number above 0")
    return number


def names(text: str) -> list[str]:
    return [name for part in text.split(",") if (name := part.strip())]


def namespace_name(text: str) -> str:
    try:
        check_namespace(text)
    except ValueError as error:
        raise InputError(str(error)) from None
    return text


def ip_address(text: str) -> str:
    try:
        return str(ipaddress.ip_address(text))
    except ValueError:
        raise InputError(f"{text!r} is not an IP address") from None


def log_level(text: str) -> str:
    return "debug" if integer(0)(text) >= _DEBUG_VERBOSITY else "info"


# All of klog's but `v`, with those that only older releases have.
KLOG_FLAGS: Mapping[str, Reader] = {
    "add-dir-header": boolean,
    "alsologtostderr": boolean,
    "log-backtrace-at": str,
    "log-dir": str,
    "log-file": str,
    "log-file-max-size": str,
    "log-flush-frequency": str,
    "logtostderr": boolean,
    "one-output": boolean,
    "skip-headers": boolean,
    "skip-log-headers": boolean,
    "stderrthreshold": str,
    "vmodule": str,
}


def parse_flags(arguments: Sequence[str], readers: Mapping[str, Reader]) -> dict[str, Any]:
    """Return the flags that were given, by name. Of a repeated one the last counts."""
    given = {}
    rest = iter(arguments)
    for argument in rest:
        name, text = _split(argument)
        if name not in readers:
            close = difflib.get_close_matches(name, readers, n=1, cutoff=0.8)
            raise InputError(f"unknown flag --{name}" + "".join(f"; try --{c}" for c in close))
        if text is None:
            text = "true" if readers[name] is boolean else next(rest, None)
        if text is None:
            raise InputError(f"--{name} needs a value")
        try:
            given[name] = readers[name](text)
        except InputError as error:
            raise InputError(f"--{name}: {error}") from None
    return given


def _split(argument: str) -> tuple[str, str | None]:
    if argument.startswith("--"):
        name, equals, text = argument[2:].partition("=")
        # Kubernetes' programs take both spellings.
        return name.replace("_", "-"), text if equals else None
    if argument.startswith("-v"):
        return "v", argument[2:].removeprefix("=") if argument[2:] else None
    raise InputError(f"{argument!r} is not a flag: write --name=value, also for true and false")
