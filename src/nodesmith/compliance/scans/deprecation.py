"""Whether a scan uses a profile that its authors have given up. No I/O."""

from nodesmith.compliance import marks, names
from nodesmith.compliance.api import Profile, ProfileBundle, TailoredProfile
from nodesmith.compliance.scans.plan import Notice
from nodesmith.compliance.scans.situation import Situation
from nodesmith.kube.meta import Object


def deprecations(situation: Situation) -> list[Notice]:
    view, spec, namespace = situation.view, situation.scan.spec, situation.scan.metadata.namespace
    deprecated = {each.name: each for each in view.list(Profile, namespace) if _is_deprecated(each)}
    for tailored in view.list(TailoredProfile, namespace):
        if spec.profile in (tailored.name, names.TAILORED_PREFIX + tailored.name):
            if _is_deprecated(tailored):
                return [_notice(tailored, "is deprecated")]
            base = tailored.spec.extends
            return (
                [_notice(tailored, f"extends the deprecated {base}")] if base in deprecated else []
            )
    bundles = {
        bundle.name
        for bundle in view.list(ProfileBundle, namespace)
        if (bundle.spec.content_file, bundle.spec.content_image)
        == (spec.content, spec.content_image)
    }
    return [
        _notice(profile, "is deprecated")
        for name, profile in sorted(deprecated.items())
        if spec.profile == name
        or (spec.profile == profile.id and profile.metadata.labels.get(marks.BUNDLE) in bundles)
    ]


def _is_deprecated(profile: Object) -> bool:
    return profile.metadata.annotations.get(marks.PROFILE_STATUS) == "deprecated"


def _notice(profile: Object, what: str) -> Notice:
    kind = profile.resource.kind
    return Notice(f"Deprecated{kind}", f"{kind} {profile.name} {what}: move to a newer profile")
