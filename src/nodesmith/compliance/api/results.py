"""What a scan leaves: ComplianceCheckResult and ComplianceRemediation."""

from enum import StrEnum
from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from nodesmith.compliance.api.common import EmbeddedObject, defaulted, resource
from nodesmith.kube.meta import Model, Object


class CheckStatus(StrEnum):
    PASS = "PASS"
    FAIL = "FAIL"
    INFO = "INFO"
    MANUAL = "MANUAL"
    ERROR = "ERROR"
    NOT_APPLICABLE = "NOT-APPLICABLE"
    INCONSISTENT = "INCONSISTENT"


class ApplicationState(StrEnum):
    PENDING = "Pending"
    NOT_APPLIED = "NotApplied"
    APPLIED = "Applied"
    OUTDATED = "Outdated"
    ERROR = "Error"
    MISSING_DEPENDENCIES = "MissingDependencies"
    NEEDS_REVIEW = "NeedsReview"


class ComplianceCheckResult(Object):
    """What one scan found for one rule, over all of its nodes."""

    resource: ClassVar = resource("ComplianceCheckResult")
    id: Annotated[str, Meta(description="The rule's id in the content.")]
    status: Annotated[str, Meta(description=f"One of {', '.join(CheckStatus)}.")]
    severity: str
    description: Annotated[str, Meta(description="The title, and from line 2 the text.")] = ""
    rationale: str = ""
    instructions: Annotated[str, Meta(description="How to check or fix it by hand.")] = ""
    warnings: tuple[str, ...] | None = None
    values_used: Annotated[tuple[str, ...], Meta(description="The variables that it read.")] = ()


class Payload(Model):
    object: Annotated[EmbeddedObject | None, Meta(description="What to create or patch.")] = None


class RemediationSpec(Model):
    apply: Annotated[bool, Meta(description="Whether the fix should be in force.")]
    type: Annotated[
        Literal["Configuration", "Enforcement"],
        defaulted("Configuration", "Enforcement fixes need a policy engine."),
    ] = "Configuration"
    current: Annotated[Payload, Meta(description="The fix from the latest scan.")] = Payload()
    outdated: Annotated[
        Payload, Meta(description="An earlier fix, which stays in force until this is cleared.")
    ] = Payload()


class RemediationStatus(Model):
    application_state: Annotated[
        str, defaulted("NotApplied", f"One of {', '.join(ApplicationState)}.")
    ] = ""
    error_message: str = ""


class ComplianceRemediation(Object):
    """An API object that fixes a failed check, once somebody applies it."""

    resource: ClassVar = resource("ComplianceRemediation")
    spec: RemediationSpec = RemediationSpec(apply=False)
    status: RemediationStatus = RemediationStatus()
