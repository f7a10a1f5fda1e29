"""A plan as a comment for a pull request. All that users wrote is inside code."""

import re
from collections.abc import Iterator, Sequence

from nodesmith.fleet.plan.layout import Block, blocks, summary
from nodesmith.fleet.plan.lines import one_line
from nodesmith.fleet.plan.records import Plan
from nodesmith.runtime.conditions import counted, shorten

# GitHub takes a comment of 65,536 characters.
MAX_LENGTH = 60_000
_MAX_LINES = 100
_MAX_LINE = 500
_MAX_NOTICES = 15
# Its delimiters may be as long again, each.
_MAX_NOTICE = 600


def as_markdown(plan: Plan) -> str:
    parts = [f"## nodesmith plan\n\n**{summary(plan)}**"]
    parts += _notices("Errors", plan.errors)
    tail = list(_notices("Warnings", plan.warnings))
    room = MAX_LENGTH - sum(map(len, (*parts, *tail)))
    left_out = 0
    for text in map(_block, blocks(plan)):
        if len(text) + 2 <= room:
            parts.append(text)
            room -= len(text) + 2
        else:
            left_out += 1
    if left_out:
        parts.append(f"{counted(left_out, 'more group')} did not fit: see `-o json`.")
    return "\n\n".join([*parts, *tail]) + "\n"


def _notices(title: str, texts: Sequence[str]) -> Iterator[str]:
    items = [f"- {_code(shorten(one_line(text), _MAX_NOTICE))}" for text in texts[:_MAX_NOTICES]]
    if hidden := texts[_MAX_NOTICES:]:
        items.append(f"- and {len(hidden):,} more")
    if items:
        yield "\n".join([f"### {title}", "", *items])


def _block(block: Block) -> str:
    # A highlighter for diffs knows `!` for a changed line.
    lines = [
        shorten(f"{mark.replace('~', '!')} {text}{note and f'   # {note}'}", _MAX_LINE)
        for mark, text, note in block.lines[:_MAX_LINES]
    ]
    if hidden := block.lines[_MAX_LINES:]:
        lines.append(f"  and {counted(len(hidden), 'more line')}")
    body = "\n".join(lines)
    fence = _longer_than_any_in(body, 3)
    heading = f"### {block.title}" + (block.subject and f": {_code(block.subject)}")
    return f"{heading}\n\n{fence}diff\n{body}\n{fence}"


def _code(text: str) -> str:
    ticks, gap = _longer_than_any_in(text, 1), " " * ("`" in text)
    return f"{ticks}{gap}{text}{gap}{ticks}"


def _longer_than_any_in(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
