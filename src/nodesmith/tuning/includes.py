"""Which of the Tuneds' profiles a node may read when it loads a given one.

An `include` can depend on facts that only the node knows, so the answer is an upper bound. One
that is too small tunes a node wrongly, and one that is too large only rewrites its Profile
needlessly; so in doubt, and on text too costly to analyse, the answer grows.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

from nodesmith.tuning.language import (
    MAIN_SECTION,
    ProfileSyntaxError,
    is_valid_name,
    parse_profile,
    profile_names,
)
from nodesmith.tuning.stock_includes import PROVIDER_PREFIX, STOCK_INCLUDES

PROVIDER_FILES = ("/var/lib/ocp-tuned/provider", "/var/lib/tuned/provider")

_ANY = "\0"  # In a name: text that only the node knows.
_TOKEN = re.compile(r"(\$\{|\}|\\:|:)")
_SEPARATOR = re.compile("[,;]")
_MAX_EXPANDED_CHARACTERS = 1_000_000
_MAX_INCLUDES = 1000
_MAX_COMPARISONS = 100_000

# All that a piece of text may expand to.
_Values = frozenset[str]
_EMPTY: _Values = frozenset({""})


class _TooCostlyError(Exception):
    """The text has more possible meanings than are worth listing."""


def include_closure(recommended: str, profiles: Mapping[str, str], provider: str) -> frozenset[str]:
    """Return the names among `profiles` that loading `recommended` may read."""
    try:
        return _Walk(profiles, provider).run(profile_names(recommended))
    except _TooCostlyError:
        return frozenset(profiles)


class _Walk:
    """Follows includes as TuneD's loader does.

    TuneD reads each file once. So the first mention of a name reads the custom profile, if there
    is one, and the next mention, be it in that very profile, reads the stock one behind it.
    """

    def __init__(self, profiles: Mapping[str, str], provider: str) -> None:
        self._profiles = profiles
        self._provider = provider
        self._mentions: Counter[str] = Counter()
        self._comparisons = 0
        self._met_unknown = False

    def run(self, names: Iterable[str]) -> frozenset[str]:
        pending = list(names)
        while pending:
            name = pending.pop()
            pending += self._matching(name) if _ANY in name else self._mention(name)
        return frozenset(name for name in self._mentions if name in self._profiles)

    def _mention(self, name: str) -> Iterable[str]:
        self._mentions[name] += 1
        custom = name in self._profiles
        if custom and self._mentions[name] == 1:
            return _included(self._profiles[name], self._provider)
        if self._mentions[name] != (2 if custom else 1):
            return ()
        if name in STOCK_INCLUDES:
            return STOCK_INCLUDES[name]
        if custom or name.startswith(PROVIDER_PREFIX) or not is_valid_name(name):
            return ()
        return self._behind_unknown()

    def _behind_unknown(self) -> Iterable[str]:
        """A profile that only the node's image has may include any stock one."""
        if self._met_unknown:
            return ()
        self._met_unknown = True
        return STOCK_INCLUDES

    def _matching(self, pattern: str) -> Iterable[str]:
        names = self._profiles.keys() | STOCK_INCLUDES.keys()
        self._comparisons += len(names) * pattern.count(_ANY)
        if self._comparisons > _MAX_COMPARISONS:
            raise _TooCostlyError
        pieces = pattern.split(_ANY)
        return [name for name in names if is_valid_name(name) and _fits(name, pieces)]


def _fits(name: str, pieces: list[str]) -> bool:
    """Say whether `name` is these pieces with anything between them, without backtracking."""
    first, *middle, last = pieces
    if not name.startswith(first):
        return False
    position = len(first)
    for piece in middle:
        found = name.find(piece, position)
        if found < 0:
            return False
        position = found + len(piece)
    return name.endswith(last, position)


@lru_cache(maxsize=256)  # Every node asks about the same few texts.
def _included(text: str, provider: str) -> tuple[str, ...]:
    """Return the names and patterns that a profile may include, each as often as it may."""
    try:
        include = parse_profile(text)[MAIN_SECTION].options["include"].value
        values = _Expansion(include, provider).values()
    except (ProfileSyntaxError, KeyError):
        return ()
    except _TooCostlyError:
        return (_ANY,)
    mentions: dict[str, int] = {}
    for value in values:
        names = (item.strip().removeprefix("-") for item in _SEPARATOR.split(value))
        # TuneD ignores all of a name up to its last slash.
        for name, count in Counter(name.rpartition("/")[2] for name in names).items():
            mentions[name] = max(count, mentions.get(name, 0))
    included = tuple(Counter(mentions).elements())
    return included if len(included) <= _MAX_INCLUDES else (_ANY,)


class _Expansion:
    """Expands `${...}` innermost first into all its possible values, with bounded work."""

    def __init__(self, text: str, provider: str) -> None:
        self._text = text
        self._provider = provider
        self._work_left = _MAX_EXPANDED_CHARACTERS
        # The arguments so far of each open `${`, above the text outside them all.
        self._open: list[list[_Values]] = [[_EMPTY]]

    def values(self) -> _Values:
        for token in filter(None, _TOKEN.split(self._text)):
            inside = len(self._open) > 1
            if token == "${":
                self._open.append([_EMPTY])
            elif inside and token == ":":
                self._open[-1].append(_EMPTY)
            elif inside and token == "}":
                self._append(self._call(self._open.pop()))
            else:
                self._append(frozenset({":" if token == "\\:" else token}))
        return self._open[0][0]

    def _append(self, tails: _Values) -> None:
        heads = self._open[-1][-1]
        self._work_left -= len(tails) * _size(heads) + len(heads) * _size(tails)
        if self._work_left < 0:
            raise _TooCostlyError
        self._open[-1][-1] = frozenset(head + tail for head in heads for tail in tails)

    def _call(self, parts: list[_Values]) -> _Values:
        words = [next(iter(part)) if len(part) == 1 else _ANY for part in parts]
        arguments = parts[2:]
        match words:
            case ["f", "exec", "cat", path] if path in PROVIDER_FILES:
                return frozenset({self._provider})
            case ["f", "virt_check", _, _] | ["f", "regex_search_ternary", _, _, _, _]:
                return arguments[-2] | arguments[-1]
            case ["f", "cpuinfo_check" | "lscpu_check", _, _, *_]:
                otherwise = arguments[-1] if len(arguments) % 2 else _EMPTY
                return otherwise.union(*arguments[1::2])
            case _:
                return frozenset({_ANY})


def _size(values: _Values) -> int:
    return len(values) + sum(map(len, values))
