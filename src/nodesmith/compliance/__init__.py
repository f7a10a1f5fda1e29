"""Compliance: scans nodes and the cluster with OpenSCAP and CEL, and keeps the results."""
