import re
from pathlib import Path

import pytest

from nodesmith.fleet.settings import Settings
from nodesmith.runtime.settings import SettingsFile
from scripts.reference import pages

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_reference_is_up_to_date():
    for path, text in pages().items():
        assert path.read_text() == text, "run `make format`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_documented_defaults_are_the_defaults(tmp_path):
    text = (ROOT / "docs/operator.md").read_text().partition("```yaml\n")[2].partition("```")[0]
    (tmp_path / "settings.yaml").write_text(text)
    documented = SettingsFile(Settings, tmp_path / "settings.yaml", lambda read: read).live.value
    assert "tuning:" in text
    assert documented == Settings()
