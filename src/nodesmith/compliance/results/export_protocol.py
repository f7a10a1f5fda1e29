"""What the export pod and the command that starts it agree on.

GET /runs           the indexes of the runs, as JSON
GET /runs/N         the names of a run's files, as JSON
GET /runs/N/FILE    one file, as it is stored
"""

import hashlib

# The API server keeps `Authorization` to itself, and logs queries.
TOKEN_HEADER = "X-Export-Token"


def hash_token(token: str) -> str:
    """Only this is in the pod's manifest, which more people can read."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
