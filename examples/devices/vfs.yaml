# Makes 8 VFs on ens1f0, on each node with the label below: six for the kernel's network stack,
# with jumbo frames, and two for DPDK. A SriovResourcePolicy then offers them to pods.
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkNodePolicy
metadata:
  name: kernel
  namespace: dra-driver-sriov
spec:
  resourceName: kernel
  nodeSelector:
    example.com/sriov: "true"
  nicSelector:
    pfNames: ["ens1f0#0-5"]
  numVfs: 8
  mtu: 9000
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkNodePolicy
metadata:
  name: dpdk
  namespace: dra-driver-sriov
spec:
  resourceName: dpdk
  nodeSelector:
    example.com/sriov: "true"
  nicSelector:
    pfNames: ["ens1f0#6-7"]
  numVfs: 8
  deviceType: vfio-pci
