"""The operator's side of devices: one reconciler a kind."""
