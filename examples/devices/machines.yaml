# A pool in the sandbox's cloud whose machines have one SR-IOV NIC, with no VF yet.
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineClass
metadata:
  name: sriov
  namespace: nodesmith
provider: Sandbox
providerSpec:
  nodeLabels:
    node.kubernetes.io/instance-type: sriov
  nics:
    - address: "0000:3b:00.0"
      interface: ens1f0
secretRef:
  name: sandbox-cloud
---
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineDeployment
metadata:
  name: fast
  namespace: nodesmith
spec:
  replicas: 1
  selector:
    matchLabels:
      pool: fast
  template:
    metadata:
      labels:
        pool: fast
    spec:
      class:
        kind: MachineClass
        name: sriov
