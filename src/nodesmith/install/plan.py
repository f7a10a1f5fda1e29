"""An installation, worked out from the options and from facts about the cluster. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from nodesmith import __version__
from nodesmith.errors import InputError
from nodesmith.fleet.areas import AREAS, AreaEntry
from nodesmith.fleet.installed import (
    RECORD_KEY,
    SETTINGS_KEY,
    Record,
    overlay,
    read_record,
    read_settings,
)
from nodesmith.fleet.settings import Settings
from nodesmith.install.options import InstallOptions
from nodesmith.kube.core import ConfigMap, Namespace
from nodesmith.kube.manifests import dump_manifests
from nodesmith.kube.meta import Json
from nodesmith.runtime.footprint import Apis, Footprint, Site
from nodesmith.runtime.manager import Area

TARGET_FOLDER = "/var/run/nodesmith/target"
KUBECONFIG_KEY = "kubeconfig"
# machine-controller-manager's, which scrapers may already know.
METRICS_PORT = 10258


@dataclass(frozen=True, slots=True)
class Facts:
    """What rendering knows of the cluster. The defaults are those of a plain, empty one."""

    apis: Apis = field(default_factory=Apis)
    home: Namespace | None = None
    installed: ConfigMap | None = None
    has_target_access: bool = False


@dataclass(frozen=True, slots=True)
class Part:
    """One area of an installation."""

    area: Area
    footprint: Footprint

    @property
    def namespace(self) -> str:
        return self.area.lease.namespace


@dataclass(frozen=True, slots=True)
class Plan:
    options: InstallOptions
    facts: Facts
    record: Record
    settings: Settings
    settings_text: str
    # Whether the settings name an image. The default one is always this release's.
    pins_image: bool
    metrics_port: int
    parts: Sequence[Part]

    @property
    def has_target(self) -> bool:
        return any(part.footprint.target for part in self.parts)

    @property
    def stale_image(self) -> str:
        """Say why the remembered image may not suit what this release installs, if so."""
        release = self.record.image_release
        if not self.pins_image or release == __version__:
            return ""
        return (
            f"image {self.settings.image} is remembered from "
            f"{f'nodesmith {release}' if release else 'an earlier nodesmith'}, and may not "
            f"understand what {__version__} gives it: pass --image"
        )


def make_plan(options: InstallOptions, facts: Facts) -> Plan:
    record = _record(options, facts)
    site = Site(
        options.name,
        options.namespace,
        facts.apis,
        f"{TARGET_FOLDER}/{KUBECONFIG_KEY}" if record.target_secret else "",
        record.target_secret if record.renews_token else "",
    )
    text, body = _settings(options, facts, site)
    settings, _ = read_settings(text.encode(), "the settings")
    parts = [
        Part(entry.build(settings, options.namespace), entry.footprint(settings, site))
        for entry in options.areas
    ]
    port = settings.metrics.port if "port" in (body.get("metrics") or {}) else METRICS_PORT
    plan = Plan(options, facts, record, settings, text, "image" in body, port, parts)
    if (options.target_secret or facts.has_target_access) and not plan.has_target:
        raise InputError(f"no area among {', '.join(record.areas)} works in a target cluster")
    if options.replicas and plan.has_target and not record.target_secret:
        raise InputError(
            "the settings name a target kubeconfig that the operator's pod would not have: "
            "pass --target-secret or --target-kubeconfig"
        )
    if options.replicas > 1 and not settings.leader_election.enabled:
        raise InputError("several replicas need leaderElection.enabled, or all would act at once")
    return plan


def installed_plan(options: InstallOptions, facts: Facts) -> Plan | None:
    """Return the plan of what is installed under that name, if anything is."""
    record = _installed_record(facts)
    if record is None:
        return None
    known: dict[str, AreaEntry] = {entry.name: entry for entry in (*AREAS, *options.areas)}
    if unknown := [name for name in record.areas if name not in known]:
        raise InputError(f"area {unknown[0]!r} is installed, which takes a newer nodesmith")
    as_installed = InstallOptions(
        name=options.name,
        namespace=options.namespace,
        replicas=0,
        areas=[known[name] for name in record.areas],
    )
    return make_plan(as_installed, replace(facts, has_target_access=False))


def _record(options: InstallOptions, facts: Facts) -> Record:
    areas = tuple(entry.name for entry in options.areas)
    # Never dropped for want of a flag: the operator would look for nodes in the wrong cluster.
    last = _installed_record(facts) or Record(version=1, areas=())
    secret, renews = last.target_secret, last.renews_token
    if options.target_secret and options.target_secret != secret:
        secret, renews = options.target_secret, False
    elif facts.has_target_access and not secret:
        secret, renews = options.token_secret, True
    is_chosen = options.image or options.settings.get("image")
    return Record(
        version=1,
        areas=areas,
        target_secret=secret,
        renews_token=renews,
        image_release=__version__ if is_chosen else last.image_release,
    )


def _installed_record(facts: Facts) -> Record | None:
    if facts.installed is None or RECORD_KEY not in facts.installed.data:
        return None
    return read_record(facts.installed)


def _settings(options: InstallOptions, facts: Facts, site: Site) -> tuple[str, Json]:
    """Return the settings to store, as text and as keys."""
    text = facts.installed.data.get(SETTINGS_KEY, "") if facts.installed else ""
    source = f"{SETTINGS_KEY} in ConfigMap {options.operator_account}"
    defaults = Settings()
    header: Json = {"apiVersion": defaults.api_version, "kind": defaults.kind}
    stored = header | read_settings(text.encode(), source)[1]
    body = overlay(stored, options.settings | ({"image": options.image} if options.image else {}))
    for entry in options.areas:
        written = body.get(entry.name) or {}
        if isinstance(written, dict) and (section := entry.preset(written, site)):
            body[entry.name] = section
    # The user's comments and layout survive for as long as no value changes.
    return (text if text and body == stored else dump_manifests([body])), body
