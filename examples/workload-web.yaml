# Four pods on the edge pool, of which a drain may take one at a time.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: default
spec:
  replicas: 4
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
      annotations:
        # What it uses in the sandbox: far less than it asks for.
        sandbox.nodesmith.dev/cpu: 400m
    spec:
      nodeSelector:
        node-role.kubernetes.io/edge: ""
      containers:
        - name: web
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: "3"}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
  namespace: default
spec:
  minAvailable: 3
  selector:
    matchLabels:
      app: web
