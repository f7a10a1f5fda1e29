"""The ConfigMap in which an installation keeps its settings, and its record of itself."""

from typing import Literal

import msgspec

from nodesmith.errors import InputError
from nodesmith.fleet.settings import Settings
from nodesmith.kube.core import ConfigMap
from nodesmith.kube.json_text import decode_json
from nodesmith.kube.manifests import parse_document
from nodesmith.kube.meta import Json, Model
from nodesmith.runtime.settings import decode_settings

DEFAULT_NAME = "nodesmith"
DEFAULT_NAMESPACE = "nodesmith"
# On every object of an installation. Not `app.kubernetes.io/instance`, which Argo CD overwrites.
NAME_LABEL = "nodesmith.dev/installation"

# The keys of the ConfigMap.
SETTINGS_KEY = "settings.yaml"
RECORD_KEY = "installation.json"


class Record(Model):
    """What an upgrade or an uninstall must know of the last install, beyond the settings."""

    version: Literal[1]
    areas: tuple[str, ...]
    target_secret: str = ""
    # Whether we made that Secret, and so the operator renews its token.
    renews_token: bool = False
    # The release of the installer that was given the settings' image, if that is known.
    image_release: str = ""


def read_record(config_map: ConfigMap) -> Record:
    try:
        return decode_json(config_map.data[RECORD_KEY], Record)
    except msgspec.DecodeError as error:
        raise InputError(
            f"cannot read {RECORD_KEY} in ConfigMap {config_map.key}, "
            f"which a newer nodesmith may have written: {error}"
        ) from None


def read_settings(content: bytes, source: str) -> tuple[Settings, Json]:
    """Return the settings in a file, and the keys that it spells out."""
    document = parse_document(content, source)
    if document is None:
        return Settings(), {}
    return decode_settings(Settings, document, content), document.body


def overlay(base: Json, patch: Json) -> Json:
    """Return `base` after a JSON merge patch, in which null removes a key."""
    merged = dict(base)
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = overlay(base[key] if isinstance(base.get(key), dict) else {}, value)
        else:
            merged[key] = value
    return merged
