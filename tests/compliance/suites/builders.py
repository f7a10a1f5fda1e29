"""Manifests without a namespace, with only the fields that matter spelt out."""

from nodesmith.compliance import marks
from nodesmith.compliance.api.common import API_VERSION


def manifest(kind, name, *, labels=None, annotations=None, owner=None, **fields):
    metadata = {"name": name, "labels": labels or {}, "annotations": annotations or {}}
    if owner:
        owner_kind, owner_name = owner.split("/")
        reference = {"apiVersion": API_VERSION, "kind": owner_kind, "name": owner_name}
        metadata["ownerReferences"] = [reference | {"uid": f"uid-{owner_name}", "controller": True}]
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, **fields}


def bundle(name="os", state="VALID"):
    spec = {"contentFile": f"{name}-ds.xml", "contentImage": f"images.test/{name}"}
    return manifest("ProfileBundle", name, spec=spec, status={"dataStreamStatus": state})


def profile(name="os-strict", product_type="Node", *, scanner="OpenSCAP"):
    bundle_name, _, short = name.partition("-")
    return manifest(
        "Profile",
        name,
        labels={marks.BUNDLE: bundle_name, marks.PROFILE_GUID: f"guid-{name}"},
        annotations={marks.PRODUCT_TYPE: product_type, marks.SCANNER_TYPE: scanner},
        id=f"xccdf_{short}",
        title=name,
        description=name,
    )


def tailored(name, state="READY", *, owner=None, **spec):
    output = {"name": f"{name}-tp", "namespace": "ns"}
    status = {"state": state, "id": f"xccdf_{name}", "outputRef": output, "errorMessage": "no rule"}
    spec |= {"title": name, "description": name}
    return manifest("TailoredProfile", name, owner=owner, spec=spec, status=status)


def setting(name="default", roles=("@all",), **fields):
    return manifest("ScanSetting", name, roles=list(roles), **fields)


def binding(name, *profiles, setting="default"):
    """A profile is `name` or `Kind/name`."""
    parts = (entry.rpartition("/") for entry in profiles)
    return manifest(
        "ScanSettingBinding",
        name,
        profiles=[{"kind": kind or "Profile", "name": name} for kind, _, name in parts],
        settingsRef={"kind": "ScanSetting", "name": setting},
    )


def suite(name, *scans, **spec):
    entries = [{"name": scan} if isinstance(scan, str) else scan for scan in scans]
    return manifest("ComplianceSuite", name, spec={"scans": entries, **spec})


def remediation(name, fix, *, apply=False, scan=None, suite=None, **metadata):
    labels = {marks.SCAN_NAME: scan, marks.SUITE: suite}
    return manifest(
        "ComplianceRemediation",
        name,
        labels={key: value for key, value in labels.items() if value},
        spec={"apply": apply, "current": {"object": fix}},
        **metadata,
    )


def check(name, rule, status, scan):
    labels = {marks.SCAN_NAME: scan}
    fields = {"id": rule, "status": status, "severity": "low"}
    return manifest("ComplianceCheckResult", name, labels=labels, **fields)


def config_map_fix(name, namespace, **data):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
