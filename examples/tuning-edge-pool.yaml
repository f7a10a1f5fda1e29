# Selects a pool: on OpenShift a MachineConfigPool, elsewhere the nodes with that role.
#   kubectl label node NAME node-role.kubernetes.io/edge=
apiVersion: tuned.openshift.io/v1
kind: Tuned
metadata:
  name: edge
  namespace: openshift-cluster-node-tuning-operator
spec:
  profile:
    - name: edge
      data: |
        [main]
        summary=Accept many connections at once

        [sysctl]
        net.core.somaxconn=32768
        net.ipv4.tcp_max_syn_backlog=16384
  recommend:
    - profile: edge
      priority: 20
      machineConfigLabels:
        machineconfiguration.openshift.io/role: edge
