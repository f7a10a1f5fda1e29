# Two kinds of machine in the sandbox's cloud. The sandbox provides the Secret.
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineClass
metadata:
  name: small
  namespace: nodesmith
provider: Sandbox
providerSpec:
  nodeLabels:
    node.kubernetes.io/instance-type: small
secretRef:
  name: sandbox-cloud
---
apiVersion: machine.sapcloud.io/v1alpha1
kind: MachineClass
metadata:
  name: large
  namespace: nodesmith
provider: Sandbox
providerSpec:
  nodeLabels:
    node.kubernetes.io/instance-type: large
secretRef:
  name: sandbox-cloud
