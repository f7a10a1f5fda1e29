# The least that makes a pool:  kubectl -n nodesmith scale machinedeployment general --replicas 3
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineDeployment
metadata:
  name: general
  namespace: nodesmith
spec:
  replicas: 2
  selector:
    matchLabels:
      pool: general
  template:
    metadata:
      labels:
        pool: general
    spec:
      class:
        kind: MachineClass
        name: small
