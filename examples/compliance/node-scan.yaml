# Scans the workers with OpenSCAP, using the SCAP Security Guide in nodesmith's own image.
# The content must be for the nodes' system: the sandbox's look like Debian 11.
#   nodesmith compliance report workers
#   nodesmith compliance rescan workers --wait
apiVersion: compliance.openshift.io/v1alpha1
kind: ComplianceScan
metadata:
  name: workers
  namespace: openshift-compliance
spec:
  content: ssg-debian11-ds.xml
  profile: xccdf_org.ssgproject.content_profile_standard
  nodeSelector:
    node-role.kubernetes.io/worker: ""
  noExternalResources: true
  # Remove this to keep each node's full report on a volume, for `compliance report -o arf`.
  rawResultStorage:
    enabled: false
