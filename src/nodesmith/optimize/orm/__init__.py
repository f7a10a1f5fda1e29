"""Changing a workload through the object that owns it."""
