# Creates four VFs on every NIC named ens1f0.
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkNodePolicy
metadata:
  name: four-vfs
  namespace: dra-driver-sriov
spec:
  resourceName: fast
  nodeSelector:
    kubernetes.io/os: linux
  nicSelector:
    pfNames: [ens1f0]
  numVfs: 4
---
# Offers them to pods, with the attributes below:  kubectl get resourceslices
apiVersion: sriovnetwork.k8snetworkplumbingwg.io/v1alpha1
kind: SriovResourcePolicy
metadata:
  name: fast
  namespace: dra-driver-sriov
spec:
  configs:
    - resourceFilters:
        - pfNames: [ens1f0]
      deviceAttributesSelector:
        matchLabels:
          network: fast
---
apiVersion: sriovnetwork.k8snetworkplumbingwg.io/v1alpha1
kind: DeviceAttributes
metadata:
  name: fast
  namespace: dra-driver-sriov
  labels:
    network: fast
spec:
  attributes:
    example.com/network:
      string: fast
