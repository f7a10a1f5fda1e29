"""From a rule's fix to the objects of its remediations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from nodesmith.compliance import marks
from nodesmith.compliance.content.model import FixText, RuleInfo
from nodesmith.compliance.content.template import Rendered, TemplateError, render
from nodesmith.compliance.names import short
from nodesmith.errors import InputError
from nodesmith.kube.manifests import Manifest, parse_manifests
from nodesmith.kube.meta import Json

MAX_OBJECTS = 100

_CONTENT_PREFIX = "complianceascode.io/"
_MOVED = {
    "depends-on": marks.DEPENDS_ON,
    "depends-on-obj": marks.DEPENDS_ON_OBJECT,
    "optional": marks.OPTIONAL,
    "node-role": marks.NODE_ROLE,
    "enforcement-type": marks.ENFORCEMENT_TYPE,
    "value-input-required": marks.VALUE_REQUIRED,
    "k8s-version": marks.K8S_VERSION,
    "ocp-version": marks.OCP_VERSION,
}


@dataclass(frozen=True, slots=True)
class FixObject:
    # The remediation's name, after the scan's and a dash.
    suffix: str
    object: Json
    type: Literal["Configuration", "Enforcement"]
    # The remediation's own.
    annotations: Mapping[str, str]
    labels: Mapping[str, str]


def remediations_of(rule: RuleInfo, values: Mapping[str, str]) -> list[FixObject]:
    """Return the objects of the rule's first fix. Raise InputError if that is broken."""
    if not rule.fixes:
        return []
    fix = rule.fixes[0]
    rendered, bodies = render_fix(fix, values)
    name = short(fix.id)
    return [
        _remediation(f"{name}-{position}" if position else name, body, rendered)
        for position, body in enumerate(bodies)
    ]


def render_fix(fix: FixText, values: Mapping[str, str]) -> tuple[Rendered, list[Json]]:
    source = f"fix {fix.id}"
    try:
        rendered = render(fix.text, values)
    except TemplateError as error:
        raise TemplateError(f"{source}: {error}") from None
    manifests = parse_manifests(rendered.text.encode(errors="replace"), source)
    if len(manifests) > MAX_OBJECTS:
        raise InputError(f"{source} has more than the limit of {MAX_OBJECTS} objects")
    return rendered, [_as_stored(manifest) for manifest in manifests]


def _as_stored(manifest: Manifest) -> Json:
    """Drop the empty metadata that the API server would, so that a stored copy compares equal."""
    body = manifest.body
    metadata = {key: value for key, value in (body.pop("metadata", None) or {}).items() if value}
    if not isinstance(metadata.get("annotations", {}), dict):
        raise manifest.error("must be a mapping", "metadata", "annotations")
    return body | {"metadata": metadata} if metadata else body


def _remediation(suffix: str, body: Json, rendered: Rendered) -> FixObject:
    metadata = body.get("metadata") or {}
    own = metadata.pop("annotations", None) or {}
    is_enforcement = own.pop(f"{_CONTENT_PREFIX}remediation-type", "") == "Enforcement"
    annotations = {
        target: str(own.pop(_CONTENT_PREFIX + name) or "")
        for name, target in _MOVED.items()
        if _CONTENT_PREFIX + name in own
    }
    if own:
        metadata["annotations"] = own
    if not metadata:
        body.pop("metadata", None)
    if marks.OPTIONAL in annotations:
        annotations[marks.OPTIONAL] = ""
    if marks.VALUE_REQUIRED in annotations:
        annotations[marks.VALUE_REQUIRED] = short(annotations[marks.VALUE_REQUIRED])
    for mark, names in ((marks.VALUES_USED, rendered.used), (marks.UNSET_VALUE, rendered.unset)):
        if names:
            annotations[mark] = ",".join(names)
    return FixObject(
        suffix,
        body,
        "Enforcement" if is_enforcement else "Configuration",
        annotations,
        {marks.HAS_UNSET_VALUE: ""} if rendered.unset else {},
    )
