"""`make bench`. It exits with 1 if a target is missed."""

import argparse
import asyncio
import sys

from benchmarks import tuning
from benchmarks.report import show
from nodesmith.runtime.logs import configure_logging

parser = argparse.ArgumentParser(prog="make bench ARGS=")
parser.add_argument("--nodes", type=int, default=1000)
parser.add_argument("--pods", type=int, default=10_000)
arguments = parser.parse_args()

configure_logging("warning")
figures = asyncio.run(tuning.measure(arguments.nodes, arguments.pods))
show(f"Tuning: {arguments.nodes} nodes, {arguments.pods} pods", figures)
sys.exit(0 if all(figure.is_met for figure in figures) else 1)
