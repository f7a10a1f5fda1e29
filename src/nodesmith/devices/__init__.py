"""Devices: SR-IOV NICs for pods, through Dynamic Resource Allocation."""
