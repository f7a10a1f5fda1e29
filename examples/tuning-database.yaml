# Selects nodes by label:  kubectl label node NAME example.com/workload=database
apiVersion: tuned.openshift.io/v1
kind: Tuned
metadata:
  name: database
  namespace: openshift-cluster-node-tuning-operator
spec:
  profile:
    - name: database
      data: |
        [main]
        summary=Keep the cache in memory and write back early
        include=throughput-performance

        [vm]
        transparent_hugepages=never

        [sysctl]
        vm.swappiness=1
        vm.dirty_background_ratio=3
  recommend:
    - profile: database
      priority: 10
      match:
        - label: example.com/workload
          value: database
