"""The objects that a file of CEL content gives."""

from msgspec.structs import asdict

from nodesmith.compliance import marks
from nodesmith.compliance.api.common import CEL
from nodesmith.compliance.api.content import Profile, ProfileBundle, Rule, Variable
from nodesmith.compliance.bundles.objects import (
    Member,
    control_annotations,
    member_metadata,
    member_name,
    profiles_by_rule,
)
from nodesmith.compliance.cel.content import CelContent, CelProfile, CelRule, CelVariable


def cel_members(bundle: ProfileBundle, content: CelContent) -> list[Member]:
    profiles = [_profile(bundle, profile) for profile in content.profiles]
    users = profiles_by_rule(profiles)
    rules = (
        _rule(bundle, rule, users.get(member_name(bundle, rule.name), "")) for rule in content.rules
    )
    return [*(_variable(bundle, variable) for variable in content.variables), *rules, *profiles]


def _profile(bundle: ProfileBundle, profile: CelProfile) -> Profile:
    annotations = {
        marks.PRODUCT: profile.product_name,
        marks.PRODUCT_TYPE: profile.product_type,
        marks.SCANNER_TYPE: CEL,
    }
    return Profile(
        metadata=member_metadata(
            bundle, profile.name, annotations, guid_of=f"{bundle.name}-{profile.name}"
        ),
        id=profile.id,
        title=profile.title,
        description=profile.description,
        version=profile.version,
        rules=tuple(member_name(bundle, rule) for rule in profile.rules),
        values=profile.values or None,
    )


def _rule(bundle: ProfileBundle, rule: CelRule, profiles: str) -> Rule:
    annotations = {
        marks.RULE: rule.name,
        marks.RULE_PROFILES: profiles,
        **control_annotations(rule.controls),
        **rule.annotations,
    }
    return Rule(metadata=member_metadata(bundle, rule.name, annotations), **asdict(rule.payload))


def _variable(bundle: ProfileBundle, variable: CelVariable) -> Variable:
    return Variable(
        metadata=member_metadata(bundle, variable.name),
        id=variable.id,
        title=variable.title,
        description=variable.description,
        type=variable.type,
        value=variable.value,
    )
