"""The process behind `Engine`: a question a line on standard input, an answer a line in reply."""

import gc
import resource
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from nodesmith.compliance.cel import library
from nodesmith.compliance.cel.engine import MAX_MEMORY, Answer, Question, Source
from nodesmith.compliance.cel.evaluator import program_of
from nodesmith.compliance.cel.values import ExpressionError, MissingKeyError, type_name
from nodesmith.runtime.conditions import MAX_LISTED, shorten

_MAX_TEXT = 500


class Worker:
    def __init__(self) -> None:
        self._loaded: dict[Source, Any] = {}

    def answer(self, question: Question) -> Answer:
        inputs = {} if question.compile_only else self._inputs(question)
        try:
            with _limits(question.seconds):
                return evaluate(question, inputs)
        except ExpressionError as error:
            is_missing_key = isinstance(error, MissingKeyError)
            return Answer(error=shorten(str(error), _MAX_TEXT), is_missing_key=is_missing_key)
        except MemoryError:
            return Answer(error=f"it needs more than {MAX_MEMORY >> 20} MiB beyond its inputs")
        except RecursionError:
            return Answer(error="it is nested too deeply")

    def _inputs(self, question: Question) -> dict[str, Any]:
        """Hold only what this question reads; the next one often reads the same."""
        wanted = set(question.inputs.values())
        self._loaded = {source: self._loaded[source] for source in wanted & self._loaded.keys()}
        for source in wanted - self._loaded.keys():
            self._loaded[source] = _load(source)
        return {name: self._loaded[source] for name, source in question.inputs.items()}


def _load(source: Source) -> Any:
    # JSON has no cycles, and searching millions of its objects for them takes most of the time.
    gc.disable()
    with Path(source.path).open("rb") as lines:
        items = [msgspec.json.decode(line) for line in lines]
    gc.freeze()
    gc.enable()
    return {"items": items} if source.is_list else items[0]


def evaluate(question: Question, inputs: dict[str, Any]) -> Answer:
    """Answer in this process and without limits, or raise ExpressionError."""
    gives: type[Any] = list if question.lists else bool
    tree = library.check(question.expression, [*question.inputs], [*question.variables], gives)
    program = program_of(tree)
    if question.compile_only:
        return Answer()
    value = program({**question.variables, **inputs})
    if not isinstance(value, gives):
        raise ExpressionError(f"it gave {type_name(value)}, but must give {gives.__name__}")
    if not question.lists:
        return Answer(holds=value)
    if not all(type(offender) is str for offender in value):
        raise ExpressionError("it must give a list of strings")
    names = sorted(set(value))
    shown = tuple(shorten(name, _MAX_TEXT) for name in names[:MAX_LISTED])
    return Answer(offenders=shown, count=len(names))


@contextmanager
def _limits(seconds: float) -> Iterator[None]:
    """The kernel enforces both, inside the library too. Running out of time ends the process."""
    before = soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    if soft == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + MAX_MEMORY, hard))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_AS, before)


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Its parent decides what an interrupt means.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    worker = Worker()
    for line in sys.stdin.buffer:
        answer = worker.answer(msgspec.json.decode(line, type=Question))
        sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
