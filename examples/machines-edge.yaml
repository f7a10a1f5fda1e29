# A pool whose nodes have the role that tuning-edge-pool.yaml selects. To roll it to another class:
#   kubectl -n nodesmith patch machinedeployment edge --type merge \
#     -p '{"spec": {"template": {"spec": {"class": {"name": "large"}}}}}'
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineDeployment
metadata:
  name: edge
  namespace: nodesmith
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      pool: edge
  template:
    metadata:
      labels:
        pool: edge
    spec:
      class:
        kind: MachineClass
        name: small
      nodeTemplate:
        metadata:
          labels:
            node-role.kubernetes.io/edge: ""
