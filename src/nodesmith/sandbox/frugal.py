"""Less CPU time, for more memory and one core a program. Benchmarks must not use it."""

import os

VARIABLE = "NODESMITH_SANDBOX_FRUGAL"

GO_SERVER = {"GOMAXPROCS": "1", "GOGC": "400"}
# It ends before its garbage matters.
GO_COMMAND = {"GOMAXPROCS": "1", "GOGC": "off", "GOMEMLIMIT": "512MiB"}
# aiohttp parses every public authority's certificate on import, which is a fifth of a pod's start.
PYTHON = {"SSL_CERT_FILE": os.devnull}


def is_on() -> bool:
    return bool(os.environ.get(VARIABLE))


def if_on(variables: dict[str, str]) -> dict[str, str]:
    return variables if is_on() else {}
