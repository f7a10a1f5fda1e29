# Sizes the containers of the Deployment `web`, once somebody has approved the Action.
# `resize: Automatic` needs no approval. See docs/optimize-policies.md.
apiVersion: policy.turbonomic.io/v1alpha1
kind: ContainerVerticalScale
metadata:
  name: right-size
  namespace: default
spec:
  behavior:
    resize: Manual
  settings:
    aggressiveness: p99
    observationPeriod: {min: 1d, max: 30d}
    increments: {cpu: 50m, memory: 64Mi}
    limits:
      cpu: {min: 200m, max: 4}
      memory: {max: 8Gi}
---
apiVersion: policy.turbonomic.io/v1alpha1
kind: PolicyBinding
metadata:
  name: right-size-web
  namespace: default
spec:
  policyRef:
    kind: ContainerVerticalScale
    name: right-size
  targets:
    # Regular expressions, which match anywhere in a name unless they are anchored.
    - kind: Deployment
      name: ^web$
      container: .*
