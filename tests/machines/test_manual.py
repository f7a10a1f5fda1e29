from pathlib import Path

import yaml

from nodesmith.fleet.settings import Settings
from nodesmith.machines.settings import MachinesSettings
from nodesmith.runtime.settings import SettingsFile

MANUAL = Path(__file__).parents[2] / "docs/machines.md"


def test_the_manual_has_every_setting_with_its_default(tmp_path):
    text = MANUAL.read_text().rpartition("```yaml\n")[2].partition("```")[0]
    (tmp_path / "settings.yaml").write_text(text)
    documented = SettingsFile(Settings, tmp_path / "settings.yaml", lambda read: read).live.value
    assert documented.machines == MachinesSettings()
    assert set(yaml.safe_load(text)["machines"]) == set(MachinesSettings.__struct_encode_fields__)
