"""Machines: the start and end of a node's life, driven by `machine.sapcloud.io` objects."""
