"""Asks the real oscap."""

import subprocess

from lxml import etree


def oscap_resolves(openscap, stream, profile, folder, *flags):
    """Return the rules that oscap selects, and the values that it uses."""
    results = folder / "results.xml"
    (folder / "root").mkdir(exist_ok=True)
    arguments = ["xccdf", "eval", "--profile", profile, "--results", results, *flags, stream]
    ran = subprocess.run(
        [openscap.oscap, *arguments],
        env={"OSCAP_PROBE_ROOT": str(folder / "root")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert ran.returncode in (0, 2), ran.stderr
    result = etree.parse(results).find("{*}TestResult")
    rules = {
        found.get("idref")
        for found in result.iter("{*}rule-result")
        if found.findtext("{*}result") != "notselected"
    }
    return rules, {found.get("idref"): found.text or "" for found in result.iter("{*}set-value")}
