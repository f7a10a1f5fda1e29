"""Node tuning with TuneD, driven by `tuned.openshift.io` objects."""
