"""The flags and config files of kubeturbo, as settings."""
