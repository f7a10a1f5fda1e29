"""From a capture and a request to a plan."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib import import_module

from nodesmith.fleet.capture import Capture
from nodesmith.fleet.capture.kinds import BY_AREA, RESOURCES
from nodesmith.fleet.plan.applying import Request, lay_over
from nodesmith.fleet.plan.kinds import bare
from nodesmith.fleet.plan.records import (
    Change,
    Disruption,
    Notice,
    ObjectChange,
    Plan,
    Prediction,
    Rollout,
)
from nodesmith.fleet.plan.scenario import Forecast, Scenario
from nodesmith.kube.core import Node
from nodesmith.kube.errors import UnknownStateError
from nodesmith.runtime.conditions import name_some
from nodesmith.runtime.interpreter import without_collections

# Each area's module, which is loaded only if there is something for it to look at.
_FORECASTS = {
    "machines": "nodesmith.fleet.plan.machines.forecast",
    "tuning": "nodesmith.fleet.plan.tuning.forecast",
    "devices": "nodesmith.fleet.plan.devices.forecast",
    "compliance": "nodesmith.fleet.plan.compliance",
    "fleet": "nodesmith.fleet.plan.policies",
}
# Every conflict has one of these against tuning. Without any, its code is not loaded.
_CONTENDERS = (
    "ComplianceScan",
    "ComplianceSuite",
    "ScanSettingBinding",
    "SriovNetworkNodePolicy",
    "Action",
)


def make_plan(capture: Capture, request: Request) -> Plan:
    with without_collections():
        scenario, said = lay_over(capture, request)
        for area, module in _FORECASTS.items():
            for each in _forecast(scenario, area, module):
                if isinstance(each, Scenario):
                    scenario = each
                else:
                    said.append(each)
        if _may_conflict(scenario):
            from nodesmith.fleet.conflicts.forecast import forecast

            said += forecast(scenario)
        if any(edit.resource in BY_AREA["optimize"] for edit in scenario.edits.values()):
            said.append(Notice("resizes and consolidation are previewed by `nodesmith optimize`"))
        if any(isinstance(each, Change | Disruption) for each in said):
            from nodesmith.fleet.plan.drains import with_pods
            from nodesmith.fleet.plan.holds import with_holds

            said = with_holds(scenario, with_pods(scenario, said))
        return _collect(said, len(scenario.after.list(Node)))


def _forecast(scenario: Scenario, area: str, module: str) -> Sequence[Prediction | Scenario]:
    is_edited = any(edit.resource in BY_AREA[area] for edit in scenario.edits.values())
    # The fleet's kinds also steer the other areas.
    if not scenario.capture.is_on(area) and area != "fleet":
        return [Notice(f"{area} is switched off, so its objects do nothing")] * is_edited
    # Tuning has rules of its own, even without a Tuned.
    if not (is_edited or area == "tuning" or _has_objects(scenario, area)):
        return []
    forecast: Forecast = import_module(module).forecast
    try:
        return list(forecast(scenario))
    except UnknownStateError as error:
        return [Notice(f"{area} cannot be previewed: {error}", is_error=is_edited)]


def _has_objects(scenario: Scenario, area: str) -> bool:
    namespace = getattr(getattr(scenario.capture.settings, area, None), "namespace", "")
    for resource in BY_AREA[area]:
        # The capture has already said what it could not read.
        with suppress(UnknownStateError):
            if scenario.before.list(bare(resource), namespace * resource.namespaced):
                return True
    return False


def _may_conflict(scenario: Scenario) -> bool:
    for resource in RESOURCES:
        with suppress(UnknownStateError):
            if resource.kind in _CONTENDERS and scenario.after.list(bare(resource)):
                return True
    return False


def _collect(said: list[Prediction], nodes: int) -> Plan:
    notices = [each for each in said if isinstance(each, Notice)]
    return Plan(
        changes=tuple(sorted((c for c in said if isinstance(c, Change)), key=lambda c: c.node)),
        disruptions=tuple(
            sorted((d for d in said if isinstance(d, Disruption)), key=lambda d: d.node)
        ),
        rollouts=tuple(each for each in said if isinstance(each, Rollout)),
        objects=tuple(each for each in said if isinstance(each, ObjectChange)),
        warnings=tuple(_texts(each for each in notices if not each.is_error)),
        errors=tuple(_texts(each for each in notices if each.is_error)),
        nodes=nodes,
    )


def _texts(notices: Iterable[Notice]) -> Iterator[str]:
    nodes: dict[str, set[str]] = {}
    for notice in notices:
        nodes.setdefault(notice.text, set()).update(filter(None, [notice.node]))
    for text, names in nodes.items():
        yield f"{text} (on {name_some(names, width=100)})" if names else text
