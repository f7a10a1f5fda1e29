"""The only code that takes a node out of service or evicts a pod."""
