"""The reconcilers of machines, one for each kind."""
