# A rule of your own, added to the built-in profile. See docs/compliance-cel.md.
apiVersion: compliance.openshift.io/v1alpha1
kind: CustomRule
metadata:
  name: deployments-have-an-owner
  namespace: openshift-compliance
  annotations:
    nodesmith.dev/offenders: |
      deployments.items
        .filter(d, d.metadata.namespace != 'kube-system' && !d.metadata.?labels.?team.hasValue())
        .map(d, d.metadata.namespace + '/' + d.metadata.name)
spec:
  id: deployments_have_an_owner
  title: Deployments say which team runs them
  severity: low
  rationale: A finding that nobody owns is never fixed.
  instructions: Give the Deployment a label named team.
  failureReason: Some Deployments have no team label.
  scannerType: CEL
  checkType: Platform
  inputs:
  - name: deployments
    kubernetesInputSpec: {apiVersion: apps/v1, resource: deployments}
  expression: |
    deployments.items.all(d,
      d.metadata.namespace == 'kube-system' || d.metadata.?labels.?team.hasValue())
---
apiVersion: compliance.openshift.io/v1alpha1
kind: TailoredProfile
metadata:
  name: house-rules
  namespace: openshift-compliance
spec:
  title: House rules
  description: The Kubernetes baseline, and one rule of our own.
  extends: kubernetes-baseline
  enableRules:
  - kind: CustomRule
    name: deployments-have-an-owner
    rationale: Findings are routed by this label.
  setValues:
  - name: kubernetes-exempt-namespaces
    value: >-
      kube-system, nodesmith, openshift-cluster-node-tuning-operator, openshift-compliance,
      dra-driver-sriov, turbo, calico-system
    rationale: The network plug-in needs the node's network.
---
apiVersion: compliance.openshift.io/v1alpha1
kind: ScanSettingBinding
metadata:
  name: house-rules
  namespace: openshift-compliance
profiles:
- {apiGroup: compliance.openshift.io/v1alpha1, kind: TailoredProfile, name: house-rules}
settingsRef: {apiGroup: compliance.openshift.io/v1alpha1, kind: ScanSetting, name: default}
