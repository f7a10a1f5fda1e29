"""The forms that Kubernetes allows for names. Test them with `fullmatch`."""

import re

MAX_NAME = 253

# A namespace.
DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
# Most objects, and the prefix of a label's key. It does not bound the length.
DNS_SUBDOMAIN = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
SERVICE_NAME = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")


def is_object_name(name: str) -> bool:
    return len(name) <= MAX_NAME and bool(DNS_SUBDOMAIN.fullmatch(name))
