"""Which PersistentVolumes are EBS volumes."""

import re
from collections.abc import Mapping
from typing import Any

_CSI_DRIVER = "ebs.csi.aws.com"
_URL = re.compile(r"aws://[^/]*/+(vol-[^/]+)/*")


def ebs_volume_id(volume: Mapping[str, Any]) -> str | None:
    if store := volume.get("awsElasticBlockStore"):
        name: str = store.get("volumeID", "")
        if not name.startswith("aws://"):
            return name or None
        return found[1] if (found := _URL.fullmatch(name)) else None
    csi = volume.get("csi") or {}
    return csi.get("volumeHandle") or None if csi.get("driver") == _CSI_DRIVER else None
