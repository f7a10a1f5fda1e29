# Selects the nodes that run a pod with a certain label. Anyone who can create such a pod can
# then switch a node to this profile, so prefer node labels: the Tuned's status says so too.
apiVersion: tuned.openshift.io/v1
kind: Tuned
metadata:
  name: search
  namespace: openshift-cluster-node-tuning-operator
spec:
  profile:
    - name: search
      data: |
        [main]
        summary=Room for a search engine's memory-mapped index

        [sysctl]
        vm.max_map_count=262144
  recommend:
    - profile: search
      priority: 25
      match:
        - label: example.com/search-engine
          type: pod
