"""Where the cluster is and how we sign in to it, found as kubectl finds them and kept fresh.

`kubeconfig` and `pod` each describe a `Connection`. `renewal` turns that into an `Access`, and
does so again whenever a file changes, a plugin's answer expires or the server refuses us.
"""

from nodesmith.kube.credentials.access import Access, Credentials
from nodesmith.kube.credentials.loading import load_credentials

__all__ = ["Access", "Credentials", "load_credentials"]
