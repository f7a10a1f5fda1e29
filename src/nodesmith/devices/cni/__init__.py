"""Running the host's CNI plugins."""
