apiVersion: v2
name: nodesmith
description: One Kubernetes operator for a node's whole life.
type: application
# `make format` sets both to the package's version.
version: "0.2.2"
appVersion: "0.2.2"
kubeVersion: ">=1.30.0-0"
keywords: [nodes, machines, tuning, sr-iov, compliance, optimization]
