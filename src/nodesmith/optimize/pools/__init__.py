"""Pools of machines, known only by their API objects and the cluster autoscaler's conventions."""
