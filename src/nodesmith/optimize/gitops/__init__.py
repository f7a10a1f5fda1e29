"""Changing a workload in the Git repository that Argo CD deploys it from."""
