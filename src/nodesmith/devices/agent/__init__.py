"""The node side: discovery, publishing, the kubelet plugin and attachment."""
