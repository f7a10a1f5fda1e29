"""The `oscap` of pods: the real one, which may only look at a simulated node."""

import shlex
from pathlib import Path

_GUARD = """#!/bin/sh
refuse() {{ echo "oscap: refused in the sandbox: $1" >&2; exit 1; }}
for word; do
    # It takes any unambiguous start of an option for the whole.
    case $word in remediate | --rem*) refuse "a remediation would change the real machine" ;; esac
done
case $1 in
--version | -V | info) ;;
*)
    root=$([ -n "$OSCAP_PROBE_ROOT" ] && cd -P -- "$OSCAP_PROBE_ROOT" 2>/dev/null && pwd -P)
    case $root/ in
    {node}/*) ;;
    *) refuse "OSCAP_PROBE_ROOT must name a directory of the simulated node" ;;
    esac
esac
# With no plug-in, a check that is a script is not run on the real machine.
export OSCAP_CHECK_ENGINE_PLUGIN_DIR={node}/no-plugins
{run}
"""
_MISSING = "refuse 'OpenSCAP is not here. Run: nodesmith sandbox fetch'"


def install_oscap(bin_dir: Path, node: Path, oscap: Path | None) -> None:
    """Put in `bin_dir` an `oscap` that scans nothing outside the directory `node`."""
    run = f'exec {shlex.quote(str(oscap))} "$@"' if oscap else _MISSING
    script = _GUARD.format(node=shlex.quote(str(node.resolve())), run=run)
    program = bin_dir / "oscap"
    if not program.exists() or program.read_text() != script:
        program.write_text(script)
        program.chmod(0o755)
