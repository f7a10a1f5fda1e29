"""Runs in pods in place of nodesmith. It reports what it was given, and does as it is told."""

import json
import os
import signal
import subprocess
import sys
import time
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path


class Files(SimpleHTTPRequestHandler):
    def do_PUT(self):
        try:
            Path(self.path[1:]).write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
        except OSError as error:
            self.send_error(507, error.strerror)
        else:
            self.send_response(204)
            self.end_headers()


def on_sigterm(*_):
    sys.stdout.write("got SIGTERM\n")
    if "stubborn" not in sys.argv:
        sys.exit(0)


signal.signal(signal.SIGTERM, on_sigterm)
child = subprocess.Popen([sys.executable, "-S", "-c", "import signal; signal.pause()"])
report = {"args": sys.argv[1:], "env": dict(os.environ), "cwd": str(Path.cwd()), "child": child.pid}
sys.stdout.write(json.dumps(report) + "\n")
if "scan" in sys.argv:
    scan = subprocess.run(["oscap", "info", "--profiles", sys.argv[-1]], check=False)
    sys.exit(scan.returncode)
if "serve" in sys.argv:
    os.chdir(sys.argv[-1])
    while not Path("go").exists():
        time.sleep(0.05)
    HTTPServer((os.environ["POD_IP"], 8443), Files).serve_forever()
if "exit" in sys.argv:
    sys.exit(int(sys.argv[-1]))
while True:
    signal.pause()
