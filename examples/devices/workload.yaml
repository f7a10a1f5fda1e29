# A pod with a VF as its interface net1:  kubectl get resourceclaims -o yaml
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: fast
  namespace: default
spec:
  config: |
    {
      "cniVersion": "1.0.0",
      "name": "fast",
      "type": "sriov",
      "ipam": {"type": "host-local", "subnet": "192.0.2.0/24"}
    }
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: fast-vf
  namespace: default
spec:
  spec:
    devices:
      requests:
        - name: vf
          exactly:
            deviceClassName: sriovnetwork.k8snetworkplumbingwg.io
            selectors:
              # Without has(), one device that lacks the attribute keeps the pod from every node.
              - cel:
                  expression: >-
                    has(device.attributes["example.com"].network)
                    && device.attributes["example.com"].network == "fast"
      config:
        - opaque:
            driver: sriovnetwork.k8snetworkplumbingwg.io
            parameters:
              apiVersion: sriovnetwork.k8snetworkplumbingwg.io/v1alpha1
              kind: VfConfig
              ifName: net1
              netAttachDefName: fast
---
apiVersion: v1
kind: Pod
metadata:
  name: router
  namespace: default
spec:
  restartPolicy: Never
  resourceClaims:
    - name: vf
      resourceClaimTemplateName: fast-vf
  containers:
    - name: router
      image: router
      resources:
        claims:
          - name: vf
