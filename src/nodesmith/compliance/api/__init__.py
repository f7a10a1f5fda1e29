"""The kinds of `compliance.openshift.io/v1alpha1`. The CRDs and the reference come from these."""

from nodesmith.compliance.api.content import (
    CustomRule,
    Profile,
    ProfileBundle,
    Rule,
    TailoredProfile,
    Variable,
)
from nodesmith.compliance.api.results import ComplianceCheckResult, ComplianceRemediation
from nodesmith.compliance.api.scan import ComplianceScan
from nodesmith.compliance.api.suite import ComplianceSuite, ScanSetting, ScanSettingBinding
from nodesmith.kube.crd import Column, Definition

__all__ = [
    "DEFINITIONS",
    "ComplianceCheckResult",
    "ComplianceRemediation",
    "ComplianceScan",
    "ComplianceSuite",
    "CustomRule",
    "Profile",
    "ProfileBundle",
    "Rule",
    "ScanSetting",
    "ScanSettingBinding",
    "TailoredProfile",
    "Variable",
]

_PROGRESS = (Column("Phase", ".status.phase"), Column("Result", ".status.result"))

DEFINITIONS = (
    Definition(
        ScanSettingBinding, columns=(Column("Status", ".status.phase"),), short_names=("ssb",)
    ),
    Definition(ScanSetting, short_names=("ss",)),
    Definition(ComplianceSuite, columns=_PROGRESS, short_names=("suites", "suite")),
    Definition(ComplianceScan, columns=_PROGRESS, short_names=("scans", "scan")),
    Definition(
        ComplianceCheckResult,
        columns=(Column("Status", ".status"), Column("Severity", ".severity")),
        short_names=("ccr", "checkresults", "checkresult"),
    ),
    Definition(
        ComplianceRemediation,
        columns=(Column("State", ".status.applicationState"),),
        short_names=("cr", "remediations", "remediation", "rems"),
    ),
    Definition(
        ProfileBundle,
        columns=(
            Column("ContentImage", ".spec.contentImage"),
            Column("ContentFile", ".spec.contentFile"),
            Column("CELContentFile", ".spec.celContentFile"),
            Column("Status", ".status.dataStreamStatus"),
        ),
        short_names=("pb",),
    ),
    Definition(
        Profile,
        columns=(Column.age(), Column("Version", ".version")),
        short_names=("profs", "prof"),
    ),
    Definition(Rule, columns=(Column.age(),)),
    Definition(Variable, short_names=("var",)),
    Definition(
        TailoredProfile, columns=(Column("State", ".status.state"),), short_names=("tp", "tprof")
    ),
    Definition(CustomRule, columns=(Column("Status", ".status.phase"), Column.age())),
)
