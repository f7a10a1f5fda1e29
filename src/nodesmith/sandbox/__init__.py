"""A real control plane on loopback, with simulated nodes."""

from pathlib import Path

EXAMPLES = (Path(__file__).parent / "examples").resolve()
