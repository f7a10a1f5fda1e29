"""A simulated node: a directory for its host, and a stand-in for its kubelet."""
