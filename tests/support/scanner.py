"""What tests of the scanner and the result server share."""

import os

from nodesmith.compliance.names import result_server, short
from nodesmith.compliance.scanner.job import Job
from nodesmith.runtime.certificates import Authority
from tests.support import scap

SCAN = "audit"
RUN_ID = "0b6f2c1e-0000-4000-8000-000000000001/4"


def job_for(folder, content, **fields):
    (folder / "scratch").mkdir(exist_ok=True)
    defaults = {
        "namespace": "default",
        "scan": SCAN,
        "run_id": RUN_ID,
        "name": "audit-a-pod",
        "profile": scap.profile_id(),
        "scratch": folder / "scratch",
    }
    return Job(content=content, **defaults | fields)


def results(outcome):
    """Return XCCDF's word for each rule, by its short name."""
    assert outcome.findings, outcome.error
    return {short(rule): finding.result for rule, finding in outcome.findings.rules.items()}


def message(outcome, name):
    return outcome.findings.rules[scap.rule_id(name)].message


def certificates(folder):
    """Write a new run's certificates, and return the server's folder and the clients'."""
    authority = Authority.create("run")
    pairs = {
        folder / "server": authority.issue("server", hosts=[result_server(SCAN)]),
        folder / "client": authority.issue("client"),
    }
    for place, pair in pairs.items():
        place.mkdir(parents=True)
        (place / "tls.crt").write_bytes(pair.certificate_pem)
        (place / "tls.key").write_bytes(pair.key_pem)
        (place / "ca.crt").write_bytes(authority.certificate_pem)
    return tuple(pairs)


def put_first_on_path(monkeypatch, folder):
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def replace_oscap(monkeypatch, folder, script):
    """Make `oscap` a shell script, for failures that the real one cannot be asked for."""
    folder.mkdir()
    (folder / "oscap").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "oscap").chmod(0o755)
    put_first_on_path(monkeypatch, folder)
