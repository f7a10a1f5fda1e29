"""Whether nodesmith is installed, and with which settings. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from nodesmith.errors import InputError
from nodesmith.fleet.areas import AREAS, AreaEntry
from nodesmith.fleet.installed import NAME_LABEL, RECORD_KEY, SETTINGS_KEY, read_record
from nodesmith.fleet.settings import Settings
from nodesmith.install.doctor.model import Check, Finding, State, Unread
from nodesmith.install.options import InstallOptions
from nodesmith.install.plan import Facts, Plan, installed_plan, make_plan
from nodesmith.kube.core import ConfigMap, Deployment
from nodesmith.runtime.settings import parse_settings

_CHECK = Check("settings")
# What `install` remembers was in that ConfigMap, so the last command line is not enough.
_RESTORE = (
    "restore it from a backup or run `helm upgrade`. `nodesmith install` has forgotten the "
    "settings, the image and the target cluster: give it them all, or nodes may be retuned"
)


@dataclass(frozen=True, slots=True)
class Installation:
    state: State
    # Those to examine.
    areas: Sequence[AreaEntry]
    # What is installed, or would be. None if the settings are unknown or unusable.
    plan: Plan | None
    findings: Sequence[Finding]


def recognise(
    options: InstallOptions,
    facts: Facts,
    config_map: ConfigMap | Unread | None,
    deployment: Deployment | Unread | None,
    *,
    has_only: bool = False,
) -> Installation:
    if isinstance(config_map, Unread):
        return Installation("Unknown", options.areas, None, [_CHECK.unknown(config_map)])
    if config_map and RECORD_KEY in config_map.data:
        return _installed(options, replace(facts, installed=config_map), config_map, has_only)
    if isinstance(deployment, Deployment) and NAME_LABEL in deployment.metadata.labels:
        message = f"Deployment {deployment.key} has lost its ConfigMap, or the {RECORD_KEY} in it"
        return Installation("Unknown", options.areas, None, [_CHECK.broken(message, _RESTORE)])
    try:
        plan = make_plan(options, facts)
    except InputError as error:
        finding = _CHECK.broken(str(error), "correct the settings or the flags")
        return Installation("NotInstalled", options.areas, None, [finding])
    finding = _CHECK.ok("the settings that would be installed are valid")
    return Installation("NotInstalled", options.areas, plan, [finding])


def _installed(
    options: InstallOptions, facts: Facts, config_map: ConfigMap, has_only: bool
) -> Installation:
    name, namespace = config_map.key
    source = f"{SETTINGS_KEY} in ConfigMap {config_map.key}"
    try:
        recorded = read_record(config_map).areas
    except InputError as error:
        unread = Unread(str(error), "use the nodesmith that installed it")
        return Installation("Unknown", options.areas, None, [_CHECK.unknown(unread)])
    if strange := sorted(set(recorded).difference(entry.name for entry in AREAS)):
        unread = Unread(f"area {strange[0]!r} is installed", "use the nodesmith that installed it")
        return Installation("Unknown", options.areas, None, [_CHECK.unknown(unread)])
    areas = [entry for entry in options.areas if entry.name in recorded]
    try:
        parse_settings(Settings, config_map.data.get(SETTINGS_KEY, "").encode(), source)
        plan = installed_plan(options, facts)
    except InputError as error:
        cure = f"correct it with `kubectl -n {namespace} edit configmap {name}`"
        return Installation("Installed", areas, None, [_CHECK.broken(str(error), cure)])
    findings = [_CHECK.ok(f"{source} is valid")]
    if options.settings:
        findings.append(_CHECK.warning("--config counts only before installing", "leave it out"))
    if has_only or len(options.areas) < len(AREAS):
        # `install` releases any area that its --only leaves out.
        wanted = {*recorded, *(entry.name for entry in options.areas)}
        only = ",".join(entry.name for entry in AREAS if entry.name in wanted)
        cure = f"to add it, install again with --only {only}, or turn it on in the chart"
        findings += (
            Check("settings", entry.name).broken("it is not installed", cure)
            for entry in options.areas
            if entry not in areas
        )
    return Installation("Installed", areas, plan, findings)


def elsewhere(config_maps: Sequence[ConfigMap] | Unread) -> list[Finding]:
    """Name the installations that the user may have meant."""
    check = Check("installation")
    if isinstance(config_maps, Unread):
        return [check.unknown(config_maps)]
    return [
        check.warning(
            f"nodesmith is installed as {each.key}",
            f"to examine that one, pass --name {each.name} -n {each.metadata.namespace}",
        )
        for each in config_maps
        if RECORD_KEY in each.data
    ]
