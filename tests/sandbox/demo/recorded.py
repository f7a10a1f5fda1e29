"""`nodesmith demo`, which also leaves what its cloud and API server saw in the folder given."""

import pickle
import runpy
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

from nodesmith.sandbox.demo import run
from nodesmith.sandbox.sandbox import Sandbox


class Recorded(Sandbox):
    def __init__(self, **options):
        super().__init__(audit=True, **options)

    async def __aexit__(self, *ending):
        try:
            plane = self.control_plane
            record = SimpleNamespace(
                history=self.cloud.history,
                vms=self.cloud.vms,
                writes=plane.writes(),
                refusals=plane.refusals(),
            )
            (folder / "record").write_bytes(pickle.dumps(record))
            shutil.copytree(plane.logs, folder / "logs")
        finally:
            await super().__aexit__(*ending)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    run.Sandbox, sys.argv = Recorded, ["nodesmith", "demo"]
    runpy.run_module("nodesmith", run_name="__main__")
