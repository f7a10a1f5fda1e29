"""Bundles whose parsers really run."""

import pytest

from nodesmith.compliance.api import Profile, ProfileBundle
from nodesmith.compliance.settings import ComplianceSettings
from tests.compliance.bundles.rig import Rig
from tests.compliance.bundles.test_bundles import CEL, first_version

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_real_pods_parse_content_or_say_why_not(sandbox, openscap, tmp_path):
    stream = first_version(tmp_path / "image")
    (stream.parent / "cel.yaml").write_text(CEL % "size(pods.items) == 0")
    (stream.parent / "cut.xml").write_bytes(stream.read_bytes()[:-500])
    guide = max(openscap.content.glob("ssg-debian*-ds.xml")).name
    await sandbox.add_node("a")
    rig = Rig(sandbox.control_plane, sandbox.client, ComplianceSettings().namespace)
    image = "example.com/content:1"
    sandbox.add_image(image, stream.parent)
    both = {"contentFile": stream.name, "celContentFile": "cel.yaml"}
    await rig.create(ProfileBundle, "late", contentImage="example.com/late:1", **both)
    await rig.create(ProfileBundle, "missing", contentImage=image, contentFile="absent.xml")
    await rig.create(ProfileBundle, "cut", contentImage=image, contentFile="cut.xml")
    await rig.create(ProfileBundle, "debian", contentFile=guide)

    await rig.reaches(ProfileBundle, "late", "INVALID", "cannot pull example.com/late:1")
    sandbox.add_image("example.com/late:1", stream.parent)
    await rig.reaches(ProfileBundle, "missing", "INVALID", "absent.xml")
    await rig.reaches(ProfileBundle, "cut", "INVALID", "cut.xml is not well-formed")
    for name in ("kubernetes", "debian", "late"):
        await rig.reaches(ProfileBundle, name, "VALID")
    assert "debian-sshd-disable-root-login" in (await rig.get(Profile, "debian-standard")).rules
    assert set(await rig.members(Profile, "late")) == {
        "late-node",
        "late-cluster",
        "late-empty",
    }
