# Offers the VFs of Intel NICs on labelled nodes, as the pool "intel":  kubectl get nodedevices -A
apiVersion: sriovnetwork.k8snetworkplumbingwg.io/v1alpha1
kind: SriovResourcePolicy
metadata:
  name: intel
  namespace: dra-driver-sriov
spec:
  nodeSelector:
    nodeSelectorTerms:
      - matchExpressions:
          - {key: example.com/fast-network, operator: Exists}
  configs:
    - resourceFilters:
        - vendors: ["8086"]
          linkType: ethernet
      deviceAttributesSelector:
        matchLabels:
          pool: intel
---
apiVersion: sriovnetwork.k8snetworkplumbingwg.io/v1alpha1
kind: DeviceAttributes
metadata:
  name: intel
  namespace: dra-driver-sriov
  labels:
    pool: intel
spec:
  attributes:
    # A name without a domain is in the driver's.
    resourceName:
      string: intel
    example.com/gigabits:
      int: 25
