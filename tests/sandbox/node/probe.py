"""Runs in pods in place of nodesmith. It reports what it was given, and does as it is told."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path


def on_sigterm(*_):
    sys.stdout.write("got SIGTERM\n")
    if "stubborn" not in sys.argv:
        sys.exit(0)


signal.signal(signal.SIGTERM, on_sigterm)
child = subprocess.Popen([sys.executable, "-c", "import signal; signal.pause()"])
report = {"args": sys.argv[1:], "env": dict(os.environ), "cwd": str(Path.cwd()), "child": child.pid}
sys.stdout.write(json.dumps(report) + "\n")
if "exit" in sys.argv:
    sys.exit(int(sys.argv[-1]))
while True:
    signal.pause()
