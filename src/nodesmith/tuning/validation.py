"""What the operator has to say about a Tuned."""

from collections.abc import Iterator

from nodesmith.kube.meta import Condition
from nodesmith.kube.view import View
from nodesmith.runtime.conditions import condition, name_some
from nodesmith.tuning import api
from nodesmith.tuning.api import Tuned
from nodesmith.tuning.matching import walk
from nodesmith.tuning.profiles import PROFILES_BY_TIED_TUNED, tied_tuneds
from nodesmith.tuning.recommend import DEFERRAL_MODES
from nodesmith.tuning.revision import Revision, mirrored

INVALID = "InvalidConfiguration"


def validity(tuned: Tuned, revision: Revision, namespace: str) -> Condition:
    """Return the Tuned's `Valid` condition. `namespace` is the one that counts."""
    if tuned.metadata.namespace != namespace:
        message = f"Ignored: tuning gives root on nodes, so only Tuneds in {namespace} count."
        return condition(api.VALID, False, INVALID, message)
    if problems := list(dict.fromkeys(problems_of(tuned.name, revision))):
        return condition(api.VALID, False, INVALID, " ".join(problems))
    if revision.doubt and tuned.name == api.DEFAULT_TUNED:
        return condition(api.VALID, False, INVALID, f"No node is changed while {revision.doubt}")
    if tuned.metadata.annotations.get(api.DEFERRED_ANNOTATION) in DEFERRAL_MODES:
        message = f"{api.DEFERRED_ANNOTATION} is not supported yet: changes apply at once."
        return condition(api.VALID, True, message=message)
    if tuned.name == api.RENDERED_TUNED and (left_out := mirrored(revision)[1]):
        message = f"Too large to list here, but in force all the same: {name_some(left_out)}."
        return condition(api.VALID, True, message=message)
    if tuned.spec.management_state and tuned.name != api.DEFAULT_TUNED:
        message = "spec.managementState has no effect here: set it on Tuned default."
        return condition(api.VALID, True, message=message)
    return condition(api.VALID, True)


def problems_of(name: str, revision: Revision) -> Iterator[str]:
    """Yield what makes the named Tuned invalid, the gravest first."""
    for profile in revision.tuneds[name].spec.profile if name in revision.tuneds else ():
        sources = revision.sources[profile.name]
        if profile.name in revision.clashes:
            yield f'Duplicate TuneD profile "{profile.name}" with conflicting content detected.'
        yield from (found.defect for found in sources if found.defect and found.tuned.name == name)
    rules = [rule for rule in revision.rules if rule.tuned.name == name]
    for rule in rules:
        defects = (rule.defect, *(test.defect for test in walk(rule.tests or ())))
        yield from filter(None, defects)
    if any(rule.pod_labels for rule in rules):
        yield "Deprecated pod label matching detected. It still works; prefer node labels."


def ties(view: View, tuned: Tuned) -> Condition | None:
    """Return the Tuned's `PriorityTie` condition, if it ties with a rule on some node."""
    profiles = view.lookup(PROFILES_BY_TIED_TUNED, tuned.name, tuned.metadata.namespace)
    if not profiles:
        return None
    rivals = {name for profile in profiles for name in tied_tuneds(profile)}
    message = (
        f"Rules in {name_some(rivals, width=1000)} have the same priority but different profiles "
        f"for {name_some([profile.name for profile in profiles])}. "
        "The first Tuned by name wins: give the rules different priorities."
    )
    return condition(api.TIED, True, "EqualPriority", message)
