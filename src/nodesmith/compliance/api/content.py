"""The kinds that say what can be scanned for: bundles, profiles, rules and variables."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from msgspec import Meta

from nodesmith.compliance.api.common import EmbeddedObject, defaulted, object_with, resource
from nodesmith.kube.meta import Condition, Model, Object

_Name = Annotated[str, Meta(min_length=1)]
_Id = Annotated[str, Meta(description="Its id in the content.")]


class BundleSpec(Model):
    content_image: Annotated[
        str, Meta(description="Has the files in its root. If absent, the settings decide.")
    ] = ""
    content_file: Annotated[str, Meta(description="A SCAP data stream.")] = ""
    cel_content_file: Annotated[str, Meta(description="CEL rules and profiles, as YAML.")] = ""


class BundleStatus(Model):
    data_stream_status: Annotated[str, defaulted("PENDING", "PENDING, VALID or INVALID.")] = ""
    error_message: str = ""
    conditions: tuple[Condition, ...] = ()


class ProfileBundle(Object):
    """Content to be turned into Profiles, Rules and Variables."""

    resource: ClassVar = resource("ProfileBundle")
    spec: BundleSpec = BundleSpec()
    status: BundleStatus = BundleStatus()


class Profile(Object):
    """A set of rules from a bundle."""

    resource: ClassVar = resource("Profile")
    id: _Id
    title: str
    description: str
    version: str = ""
    rules: Annotated[tuple[str, ...] | None, Meta(description="The names of its Rules.")] = None
    values: Annotated[tuple[str, ...] | None, Meta(description="The values that it sets.")] = None


class Fix(Model):
    """An object that would make the rule pass."""

    platform: str = ""
    disruption: str = ""
    fix_object: EmbeddedObject = {}


class KubernetesInput(Model):
    """A list of objects, bound as `{items: [...]}`, or with a name one object."""

    group: str = ""
    api_version: Annotated[_Name, Meta(description="The version, or `group/version`.")]
    resource: Annotated[_Name, Meta(description="The plural, such as `pods`.")]
    resource_namespace: Annotated[str, Meta(description="All namespaces, if absent.")] = ""
    resource_name: str = ""


class RuleInput(Model):
    name: Annotated[_Name, Meta(description="The variable that the expression reads.")]
    kubernetes_input_spec: KubernetesInput


class RulePayload(Model):
    """What a Rule and a CustomRule share."""

    id: _Id
    title: str
    description: str = ""
    rationale: str = ""
    warning: str = ""
    severity: Annotated[str, Meta(description="unknown, info, low, medium or high.")] = ""
    instructions: Annotated[str, Meta(description="How to check or fix it by hand.")] = ""
    check_type: Annotated[str, Meta(description="Node, Platform, or absent if manual.")] = ""
    available_fixes: tuple[Fix, ...] | None = None
    scanner_type: Literal["OpenSCAP", "CEL"] = "OpenSCAP"
    expression: Annotated[str, Meta(description="CEL that is true when the rule is met.")] = ""
    inputs: tuple[RuleInput, ...] = ()
    failure_reason: Annotated[str, Meta(description="What to say when it is false.")] = ""


if TYPE_CHECKING:

    class _RuleObject(RulePayload, Object): ...
else:
    _RuleObject = object_with(RulePayload)


class Rule(_RuleObject):
    """One requirement from a bundle."""

    resource: ClassVar = resource("Rule")


class CustomRuleStatus(Model):
    phase: Annotated[str, Meta(description="Ready or Error.")] = ""
    error_message: str = ""
    observed_generation: int = 0
    last_validation_time: datetime | None = None


class CustomRule(Object):
    """A CEL rule of your own, which a TailoredProfile enables."""

    resource: ClassVar = resource("CustomRule")
    spec: RulePayload = RulePayload(id="", title="")
    status: CustomRuleStatus = CustomRuleStatus()


class Selection(Model):
    """A value that the content suggests."""

    description: str = ""
    value: str = ""


class Variable(Object):
    """A value from a bundle, which a TailoredProfile may change."""

    resource: ClassVar = resource("Variable")
    id: _Id
    title: str
    description: str = ""
    type: Literal["number", "bool", "string"]
    value: Annotated[str, Meta(description="The default.")] = ""
    selections: tuple[Selection, ...] | None = None


class RuleReference(Model):
    name: str
    rationale: Annotated[str, Meta(description="Why, for the auditors.")]
    kind: Annotated[str, Meta(description="`Rule`, the default, or `CustomRule`.")] = ""


class ValueReference(Model):
    name: Annotated[str, Meta(description="The Variable's.")]
    rationale: Annotated[str, Meta(description="Why, for the auditors.")]
    value: str


class TailoredSpec(Model):
    title: _Name
    description: _Name
    extends: Annotated[str, Meta(description="The Profile to start from.")] = ""
    enable_rules: tuple[RuleReference, ...] | None = None
    disable_rules: tuple[RuleReference, ...] | None = None
    manual_rules: Annotated[
        tuple[RuleReference, ...] | None, Meta(description="Rules to report as MANUAL.")
    ] = None
    set_values: tuple[ValueReference, ...] | None = None


class TailoringOutput(Model):
    """The ConfigMap with the XCCDF tailoring."""

    name: str
    namespace: str


class TailoredStatus(Model):
    id: Annotated[str, Meta(description="The profile's XCCDF id.")] = ""
    state: Annotated[str, Meta(description="PENDING, READY or ERROR.")] = ""
    error_message: str = ""
    warnings: str = ""
    output_ref: TailoringOutput | None = None


class TailoredProfile(Object):
    """A Profile with changes, or a set of rules of your choosing."""

    resource: ClassVar = resource("TailoredProfile")
    spec: TailoredSpec = TailoredSpec(title="", description="")
    status: TailoredStatus = TailoredStatus()
