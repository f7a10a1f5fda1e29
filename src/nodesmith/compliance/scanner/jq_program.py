"""A program that runs one jq filter, since only a process can be stopped in the middle of one.

Its arguments are the filter and a JSON file. It prints a list of the first two outputs.
"""

import itertools
import json
import sys
from pathlib import Path

import jq  # type: ignore[import-not-found]

BAD_FILTER = 3
BAD_DATA = 4


def _outputs(text: str, data: str) -> list[object]:
    return list(itertools.islice(jq.compile(text).input_text(data), 2))


def main(text: str, file: str) -> int:
    failure = BAD_FILTER
    try:
        jq.compile(text)
        failure, data = BAD_DATA, Path(file).read_text(encoding="utf-8")
        try:
            outputs = _outputs(text, data)
        except ValueError as error:
            # Content takes an absent list for an empty one, and jq's errors have only their text.
            if "iterate over null" not in str(error):
                raise
            outputs = _outputs(text.replace("[]", "[]?"), data)
    except ValueError as error:
        sys.stderr.write(str(error))
        return failure
    json.dump(outputs, sys.stdout)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
