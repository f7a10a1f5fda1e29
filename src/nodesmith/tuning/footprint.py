"""What installing tuning takes."""

from functools import partial

from nodesmith.kube.meta import Json
from nodesmith.runtime.footprint import Agent, Footprint, Site
from nodesmith.tuning import permissions
from nodesmith.tuning.api import BOOTCMDLINE_ANNOTATION, BOOTCMDLINE_DEPS_ANNOTATION
from nodesmith.tuning.daemonset import AGENT_ACCOUNT
from nodesmith.tuning.release import release
from nodesmith.tuning.settings import TuningSettings


def footprint(settings: TuningSettings) -> Footprint:
    agent = Agent(
        AGENT_ACCOUNT,
        permissions.AGENT,
        node_annotations=(BOOTCMDLINE_ANNOTATION, BOOTCMDLINE_DEPS_ANNOTATION),
        scc="privileged",
    )
    return Footprint(
        permissions.OPERATOR, agents=(agent,), release=partial(release, settings.namespace)
    )


def preset(section: Json, site: Site) -> Json:
    """Installing changes no node, and only OpenShift's have the stock profiles already."""
    return section if site.apis.is_openshift else {"stock": False} | section
