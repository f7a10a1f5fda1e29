# Checks the cluster against the built-in profile for plain Kubernetes: now, and then daily at
# 01:00 UTC, as the ScanSetting `default` says.
apiVersion: compliance.openshift.io/v1alpha1
kind: ScanSettingBinding
metadata:
  name: kubernetes-baseline
  namespace: openshift-compliance
profiles:
  - apiGroup: compliance.openshift.io/v1alpha1
    kind: Profile
    name: kubernetes-baseline
settingsRef:
  apiGroup: compliance.openshift.io/v1alpha1
  kind: ScanSetting
  name: default
