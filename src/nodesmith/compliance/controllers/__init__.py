"""One reconciler a kind. Each `run` starts its watches and works until cancelled."""
