"""The demo from start to end."""

from nodesmith.kube.cache import open_cache
from nodesmith.kube.core import ROLE_LABEL_PREFIX
from nodesmith.sandbox.demo.stage import Narrator, Stage
from nodesmith.sandbox.demo.tuning import DATABASE_LABEL, show_tuning
from nodesmith.sandbox.sandbox import Sandbox

NODES = {
    "node-1": DATABASE_LABEL,
    "node-2": {ROLE_LABEL_PREFIX + "edge": ""},
    "node-3": {},
    "node-4": {},
}


async def run_demo() -> None:
    narrator = Narrator()
    narrator.step(f"Starting a real control plane on loopback, with {len(NODES)} simulated nodes")
    narrator.say("A node is a directory and TuneD a stand-in, so this machine is not changed.")
    async with (
        Sandbox(nodes=NODES, settings={"tuning": {"stock": False}}) as sandbox,
        open_cache(sandbox.client) as view,
    ):
        await show_tuning(Stage(sandbox, view, narrator))
    narrator.step("Cleaned up. For a cluster that stays: nodesmith sandbox up")
