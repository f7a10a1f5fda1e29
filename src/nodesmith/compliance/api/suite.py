"""ComplianceSuite, and the ScanSetting and ScanSettingBinding that make one."""

from typing import TYPE_CHECKING, Annotated, ClassVar

from msgspec import Meta

from nodesmith.compliance.api.common import (
    API_VERSION,
    NamedReference,
    defaulted,
    object_with,
    resource,
)
from nodesmith.compliance.api.scan import ScanOptions, ScanSpec, ScanStatus
from nodesmith.kube.meta import Condition, Json, Model, Object, to_json

DEFAULT_SETTING = NamedReference(api_group=API_VERSION, kind="ScanSetting", name="default")

_AutoApply = Annotated[bool, Meta(description="Apply the remediations after each run.")]
_AutoUpdate = Annotated[bool, Meta(description="Replace outdated remediations after each run.")]
_Schedule = Annotated[str, Meta(description="When to scan again, as in a CronJob.")]
_Suspend = Annotated[bool, defaulted(False, "Hold the schedule.")]


class SuiteScan(ScanSpec):
    """A ComplianceScan's name and spec."""

    name: str = ""


class SuiteSpec(Model):
    scans: tuple[SuiteScan, ...]
    auto_apply_remediations: _AutoApply = False
    auto_update_remediations: _AutoUpdate = False
    schedule: _Schedule = ""
    suspend: _Suspend = False


class SuiteScanStatus(ScanStatus):
    """A ComplianceScan's name and status."""

    name: str = ""


class SuiteStatus(Model):
    phase: Annotated[str, Meta(description="That of the scan which is least far along.")] = ""
    result: Annotated[str, Meta(description="The gravest of its scans' results.")] = ""
    error_message: str = ""
    scan_statuses: tuple[SuiteScanStatus, ...] = ()
    conditions: tuple[Condition, ...] = ()


class ComplianceSuite(Object):
    """Several scans with one schedule and one result."""

    resource: ClassVar = resource("ComplianceSuite")
    spec: SuiteSpec = SuiteSpec(scans=())
    status: SuiteStatus = SuiteStatus()


if TYPE_CHECKING:

    class _OptionsObject(ScanOptions, Object): ...
else:
    _OptionsObject = object_with(ScanOptions)


class ScanSetting(_OptionsObject):
    """How, where and when to scan. A ScanSettingBinding says for what."""

    resource: ClassVar = resource("ScanSetting")
    roles: Annotated[
        tuple[str, ...], Meta(description="A scan for each of these node roles, or `@all` alone.")
    ] = ()
    auto_apply_remediations: _AutoApply = False
    auto_update_remediations: _AutoUpdate = False
    schedule: _Schedule = ""
    suspend: _Suspend = False


class OutputReference(Model):
    """The suite that the binding made."""

    api_group: str = ""
    kind: str
    name: str


class BindingStatus(Model):
    phase: Annotated[str, Meta(description="PENDING, READY, INVALID or SUSPENDED.")] = ""
    output_ref: OutputReference | None = None
    conditions: tuple[Condition, ...] = ()


class ScanSettingBinding(Object):
    """Scans for some profiles as a ScanSetting says, through a suite of its own name."""

    resource: ClassVar = resource("ScanSettingBinding")
    profiles: Annotated[
        tuple[NamedReference, ...], Meta(description="Profiles and TailoredProfiles.")
    ] = ()
    settings_ref: Annotated[
        NamedReference, defaulted(to_json(DEFAULT_SETTING), "The ScanSetting.")
    ] = DEFAULT_SETTING
    spec: Annotated[Json, Meta(description="Unused.")] = {}
    status: BindingStatus = BindingStatus()
