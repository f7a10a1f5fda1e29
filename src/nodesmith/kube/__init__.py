"""Talking to Kubernetes: types, client, watches, the shared cache and manifests."""
