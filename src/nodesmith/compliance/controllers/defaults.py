"""Creates the ScanSetting `default` wherever it is missing. Edits to it are the user's."""

from nodesmith.compliance.api import ScanSetting
from nodesmith.compliance.settings import ComplianceSettings
from nodesmith.compliance.suites.binding import default_setting
from nodesmith.kube.meta import Key, to_json
from nodesmith.kube.scope import Scope
from nodesmith.runtime.context import Context
from nodesmith.runtime.controller import Controller
from nodesmith.runtime.permissions import READ, Permission

PERMISSIONS = (Permission(ScanSetting.resource, (*READ, "create")),)


async def run(context: Context, settings: ComplianceSettings) -> None:
    default = default_setting(settings.namespace)

    async def reconcile(key: Key) -> None:
        if key == default.key and context.cache.get(ScanSetting, *key) is None:
            await context.writer.create(ScanSetting, to_json(default))

    controller = Controller("default-scansetting", reconcile, keys=lambda: [default.key])
    async with context.cache.watch(
        ScanSetting, Scope(settings.namespace), controller.on_change
    ) as informer:
        await informer.synced()
        await controller.run()
