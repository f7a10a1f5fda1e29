"""A guided run in the sandbox. All that it shows is read back from the cluster and the hosts."""
