"""Which rules a profile selects, and with what values, as `oscap` works it out."""

from collections.abc import Mapping
from dataclasses import dataclass

from nodesmith.compliance.content.model import Benchmark, ProfileInfo
from nodesmith.compliance.content.tailoring import Tailoring
from nodesmith.errors import InputError
from nodesmith.runtime.conditions import name_some


@dataclass(frozen=True, slots=True)
class Resolved:
    # The ids of the selected rules, in the benchmark's order.
    rules: tuple[str, ...]
    # All of the benchmark's, by id.
    values: Mapping[str, str]
    # The profile's, or else those of the nearest one that it extends, or else the benchmark's.
    platforms: tuple[str, ...] = ()


def resolve(benchmark: Benchmark, profile_id: str, tailoring: Tailoring | None = None) -> Resolved:
    """An empty `profile_id` gives the benchmark's defaults. One that is unknown is InputError."""
    selects = dict.fromkeys(benchmark.unselected_groups, False)
    selectors: dict[str, str] = {}
    texts: dict[str, str] = {}
    platforms = benchmark.platforms
    for profile in reversed(_lineage(benchmark, profile_id, tailoring)):
        selects |= profile.selects
        selectors |= profile.refined_values
        texts |= profile.set_values
        platforms = profile.platforms or platforms
    rules = tuple(
        rule.id
        for rule in benchmark.rules.values()
        if selects.get(rule.id, rule.is_selected)
        and all(selects.get(group, True) for group in rule.groups)
    )
    values = {
        key: texts.get(key, value.by_selector.get(selectors.get(key, ""), value.default))
        for key, value in benchmark.values.items()
    }
    return Resolved(rules, values, platforms)


def _lineage(
    benchmark: Benchmark, profile_id: str, tailoring: Tailoring | None
) -> list[ProfileInfo]:
    """Return the profile, then the one that it extends, and so on."""
    # Each is taken out once used. So a tailored profile can extend the one that it shadows, and
    # a cycle ends.
    shelves = [dict(tailoring.profiles if tailoring else {}), dict(benchmark.profiles)]
    wanted = _full_id(profile_id, {*shelves[0], *shelves[1]}) if profile_id else ""
    lineage: list[ProfileInfo] = []
    while wanted:
        shelf = next((shelf for shelf in shelves if wanted in shelf), None)
        if shelf is None:
            is_cycle = any(profile.id == wanted for profile in lineage)
            problem = "extends it in turn" if is_cycle else "the content does not have"
            raise InputError(f"profile {lineage[-1].id} extends {wanted}, which {problem}")
        lineage.append(shelf.pop(wanted))
        wanted = lineage[-1].extends
    return lineage


def _full_id(given: str, known: set[str]) -> str:
    """Like `oscap`, accept the end of an id if only one ends so."""
    matches = [given] if given in known else [found for found in known if found.endswith(given)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"profile {given!r} could be any of {name_some(matches)}")
    raise InputError(f"the content has no profile {given!r}; it has {name_some(known) or 'none'}")
