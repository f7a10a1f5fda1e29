"""`make bench`. It exits with 1 if a target is missed."""

import argparse
import asyncio
import sys
from pathlib import Path

from benchmarks import cel, compliance, devices, machines, packing, plan, sizing, tuning, usage, web
from benchmarks.report import show
from benchmarks.scale import beside_scheduler, large, rest
from nodesmith.runtime.logs import configure_logging

BENCHMARKS = {
    "cel": ("{pods} pods", lambda size: cel.measure(size.pods)),
    "compliance": ("{nodes} nodes", lambda size: compliance.measure(size.nodes)),
    "devices": (f"{devices.VFS} VFs", lambda _: devices.measure()),
    "packing": ("5000 nodes, 150000 pods", lambda size: packing.measure(5000, 150_000, size.trace)),
    "plan": ("5000 nodes, 150000 pods", lambda _: plan.measure(5000, 150_000)),
    "sizing": (f"{sizing.EACH} workloads of each shape", lambda _: sizing.measure()),
    "tuning": ("{nodes} nodes, {pods} pods", lambda size: tuning.measure(size.nodes, size.pods)),
    "usage": (f"{usage.WORKLOADS} workloads", lambda _: usage.measure()),
    "web": ("5000 nodes", lambda _: web.measure(5000)),
    "machines": ("{machines} machines", lambda size: machines.measure(size.machines)),
    "beside-scheduler": (
        "{nodes} nodes, {pods} pods, all areas",
        lambda size: beside_scheduler.measure(size.nodes, size.pods),
    ),
    "large": (
        "{large_nodes} nodes, all areas",
        lambda size: large.measure(size.large_nodes, size.rest_seconds),
    ),
    "rest": (
        "{nodes} nodes, all areas",
        lambda size: rest.measure(size.nodes, size.rest_seconds),
    ),
}

parser = argparse.ArgumentParser(prog="make bench ARGS=")
parser.add_argument("--only", action="append", choices=BENCHMARKS)
parser.add_argument("--nodes", type=int, default=1000)
parser.add_argument("--pods", type=int, default=10_000)
parser.add_argument("--machines", type=int, default=500)
parser.add_argument("--large-nodes", type=int, default=5000, help="With 30 pods each.")
# Whole minutes, as garbage is collected once in each.
parser.add_argument("--rest-seconds", type=int, default=120)
parser.add_argument("--trace", type=Path, help="A folder with nodes.csv.xz and pods.csv.xz.")
arguments = parser.parse_args()

configure_logging("warning")
all_met = True
for name in arguments.only or BENCHMARKS:
    title, measure = BENCHMARKS[name]
    figures = asyncio.run(measure(arguments))
    show(f"{name.capitalize()}: {title.format(**vars(arguments))}", figures)
    all_met &= all(figure.is_met for figure in figures)
sys.exit(0 if all_met else 1)
