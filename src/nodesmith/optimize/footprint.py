"""What installing optimize takes."""

from nodesmith.optimize.api.action import Action
from nodesmith.optimize.area import CONTROLLERS, WATCHED
from nodesmith.optimize.settings import OptimizeSettings
from nodesmith.runtime.footprint import Footprint, Site
from nodesmith.runtime.permissions import Permission


def footprint(settings: OptimizeSettings, site: Site) -> Footprint:
    return Footprint(
        [
            *(Permission(kind.resource, ("list", "watch"), everywhere=True) for kind in WATCHED),
            Permission(Action.resource, ("list", "watch")),
            *(need for controller in CONTROLLERS for need in controller.PERMISSIONS),
        ]
    )
