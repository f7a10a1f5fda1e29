"""The kubelet plugin: it prepares allocated devices for pods, and takes them back."""
