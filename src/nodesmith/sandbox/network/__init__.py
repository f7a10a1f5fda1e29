"""The cluster's network, all of it on loopback."""
