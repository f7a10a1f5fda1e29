"""What scanners and the result server agree on. A report is the body of a POST to `/`."""

import ssl
from pathlib import Path

from nodesmith.errors import InputError

PORT = 8443
NAME_HEADER = "X-Report-Name"
BZIP2 = "bzip2"


def tls_context(side: "ssl._SSLMethod", folder: Path) -> ssl.SSLContext:
    """Return a context that shows the pair in `folder`, and trusts only its run's authority."""
    context = ssl.SSLContext(side)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.verify_mode = ssl.CERT_REQUIRED
    try:
        context.load_cert_chain(folder / "tls.crt", folder / "tls.key")
        context.load_verify_locations(folder / "ca.crt")
    except OSError as error:
        raise InputError(f"{folder} needs a valid tls.crt, tls.key and ca.crt: {error}") from None
    return context
