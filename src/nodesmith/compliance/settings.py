"""The `compliance` part of the settings."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from nodesmith.runtime.settings import Duration, Section, check_namespace


class ComplianceSettings(Section):
    namespace: str = "openshift-compliance"
    # The image of its pods, where it is not the one that the settings name for everything.
    image: str = ""
    # For scans and bundles that name none. If empty, the content in our own image is used.
    content_image: str = ""
    # What the built-in profile leaves out by default, besides kube-system and nodesmith's own.
    exempt_namespaces: tuple[str, ...] = ()
    # Over all scans together.
    max_scanners: Annotated[int, Meta(ge=1)] = 50
    # For each phase that a scan's own `timeout` does not cover, and for parsing a bundle.
    phase_timeout: Duration = Duration(minutes=15)

    def __post_init__(self) -> None:
        for namespace in (self.namespace, *self.exempt_namespaces):
            check_namespace(namespace)
        if self.phase_timeout < Duration(seconds=1):
            raise ValueError("phaseTimeout must be 1s or more")


def with_own_exempt(settings: ComplianceSettings, neighbours: Iterable[str]) -> ComplianceSettings:
    """Add nodesmith's namespaces, except `default`, which is everybody's."""
    own = sorted({settings.namespace, *neighbours} - {"default"})
    return replace(settings, exempt_namespaces=(*own, *settings.exempt_namespaces))
