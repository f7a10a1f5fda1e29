"""Measurements on a real control plane, each beside a baseline from the same run."""
