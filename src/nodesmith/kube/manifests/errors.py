"""The one form of error: `file:line: field: problem`."""

import json
import re

from nodesmith.errors import InputError

FieldPath = tuple[str | int, ...]

_PLAIN_KEY = re.compile(r"[\w-]+")
_LONGEST_KEY = 320


class ManifestError(InputError):
    """A file cannot be read, or one of its fields is wrong."""

    def __init__(
        self, source: str, problem: str, line: int | None = None, path: FieldPath = ()
    ) -> None:
        super().__init__(source, problem, line, path)
        self.source = source
        self.problem = problem
        self.line = line
        self.field = "".join(map(_format_step, path)).removeprefix(".")

    def __str__(self) -> str:
        location = self.source if self.line is None else f"{self.source}:{self.line}"
        return ": ".join(part for part in (location, self.field, self.problem) if part)


def _format_step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    key = step[:_LONGEST_KEY]
    return f".{key}" if _PLAIN_KEY.fullmatch(key) else f"[{json.dumps(key)}]"
