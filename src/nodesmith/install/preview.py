"""An installation as manifests, for a tool that applies them later."""

from collections.abc import Iterable
from dataclasses import replace

from nodesmith.errors import InputError
from nodesmith.install import kinds, render
from nodesmith.install.crds import crd_manifest, crd_manifests
from nodesmith.install.options import InstallOptions
from nodesmith.install.plan import Facts, make_plan
from nodesmith.kube.meta import Json
from nodesmith.runtime.footprint import OPENSHIFT_APIS, Apis

# Plain Kubernetes has these, though not in every version that nodesmith runs on.
_BUILT_IN = ("resource.k8s.io/v1",)
_OPTIONAL = {version.partition("/")[0]: version for version in OPENSHIFT_APIS} | {
    resource.group: resource.api_version for resource in kinds.OPTIONAL
}


def assumed_apis(names: Iterable[str]) -> Apis:
    """Return a cluster that serves these APIs: a known group, or any `GROUP/VERSION`."""
    versions = [_OPTIONAL.get(name, name) for name in names]
    if unknown := [version for version in versions if "/" not in version]:
        raise InputError(
            f"{unknown[0]!r} is no optional API: write GROUP/VERSION, "
            f"or one of {', '.join(sorted(_OPTIONAL))}"
        )
    return Apis(frozenset((*_BUILT_IN, *versions)))


def preview(options: InstallOptions, facts: Facts) -> list[Json]:
    plan = make_plan(options, facts)
    return [
        *render.namespaces(plan),
        *crd_manifests(options.areas),
        *render.commons(plan),
        *render.control_objects(plan),
    ]


def preview_target(options: InstallOptions, facts: Facts) -> list[Json]:
    # The target's objects do not depend on what the Secret is called.
    if not (options.target_secret or facts.has_target_access):
        options = replace(options, target_secret=options.token_secret)
    plan = make_plan(options, facts)
    return [*map(crd_manifest, render.target_definitions(plan)), *render.target_objects(plan)]
