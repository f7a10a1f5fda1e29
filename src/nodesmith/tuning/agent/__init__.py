"""The node side of tuning: one process that makes a TuneD follow the node's Profile.

`agent` talks to the API and `tuner` to the node. `steps`, `tuned_log` and `conditions` are their
decisions, and do no I/O.
"""
