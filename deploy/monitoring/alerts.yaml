# Prometheus' alerting rules for nodesmith. See docs/monitoring.md.
#
# Each expression aggregates the replicas away, since only an area's leader reports on it.
# `last_over_time(...[5m])` bridges a change of leader, which would start a `for` anew.
groups:
  - name: nodesmith-operator
    rules:
      - alert: NodesmithAreaHasNoLeader
        expr: |
          max by (cluster, namespace, job, area) (nodesmith_leader{job="nodesmith"}) == 0
          unless
          max by (cluster, namespace, job, area) (nodesmith_passive{job="nodesmith"}) == 1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: >-
            No replica runs {{ $labels.area }}.
          description: >-
            Run `nodesmith doctor`. The operator's log and /readyz name a missing CRD, a refused
            permission or a crash.

      - alert: NodesmithAreaHasSeveralLeaders
        expr: |
          sum by (cluster, namespace, job, area) (nodesmith_leader{job="nodesmith"}) > 1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $value }} replicas run {{ $labels.area }} at once.
          description: >-
            Turn `leaderElection.enabled` on, or scale to one replica. If each pod is scraped twice,
            remove one scrape.

      - alert: NodesmithAreaPassive
        expr: |
          max by (cluster, namespace, job, area) (
            last_over_time(nodesmith_passive{job="nodesmith"}[5m])
          ) == 1
        for: 1h
        labels:
          severity: info
        annotations:
          summary: >-
            For an hour, {{ $labels.area }} has left its work to the operator that it replaces.
          description: >-
            `nodesmith doctor` names that Deployment. Scale it to 0, or leave the area out of
            `install --only`.

      - alert: NodesmithPauseLeftOn
        expr: |
          max by (cluster, namespace, job, area) (
            last_over_time(nodesmith_paused{job="nodesmith"}[5m])
          ) == 1
        for: 4h
        labels:
          severity: warning
        annotations:
          summary: >-
            For four hours, {{ $labels.area }} has been paused.
          description: >-
            Nothing is repaired meanwhile. `kubectl get pauses` gives the reason, and `nodesmith
            resume {{ $labels.area }}` ends it.

      - alert: NodesmithSettingsRefused
        expr: |
          min by (cluster, namespace, job) (nodesmith_settings_valid{job="nodesmith"}) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            The settings are refused, and a restarted operator would not start.
          description: >-
            `nodesmith doctor` and the log name the line. Correct `settings.yaml` in the
            installation's ConfigMap.

      - alert: NodesmithRestarting
        expr: |
          max by (cluster, namespace, job) (
            changes(process_start_time_seconds{job="nodesmith"}[1h])
          ) >= 3
        labels:
          severity: warning
        annotations:
          summary: >-
            An operator pod has restarted {{ $value }} times in an hour.
          description: >-
            `kubectl describe pod` shows whether it ran out of memory or failed a probe. Read
            `kubectl logs --previous`.

      - alert: NodesmithReconcilesFailing
        expr: |
          sum by (cluster, namespace, job, controller) (
            rate(nodesmith_reconciles_total{job="nodesmith", outcome="retry"}[10m])
          )
          /
          sum by (cluster, namespace, job, controller) (
            rate(nodesmith_reconciles_total{job="nodesmith"}[10m])
          ) > 0.5
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the reconciles of {{ $labels.controller }} fail.
          description: >-
            Look for `reconcile failed` and `reconcile crashed` in the operator's log, which name
            the object and the cause.

      - alert: NodesmithQueueBacklog
        expr: |
          max by (cluster, namespace, job, controller) (nodesmith_queue_depth{job="nodesmith"}) > 100
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $value }} objects wait for {{ $labels.controller }}, whose queue does not empty.
          description: >-
            See on the dashboard whether the operator lacks CPU or the API server is slow.

      - alert: NodesmithApiRequestsFailing
        expr: |
          sum by (cluster, namespace, job) (
            rate(nodesmith_api_requests_total{job="nodesmith", code=~"error|401|5.."}[10m])
          )
          /
          sum by (cluster, namespace, job) (
            rate(nodesmith_api_requests_total{job="nodesmith"}[10m])
          ) > 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the operator's requests get no answer, a 401 or a
            server error.
          description: >-
            Check the API server and its admission webhooks. With a target cluster, check that the
            token has not expired.

      - alert: NodesmithWatchFailing
        expr: |
          sum by (cluster, namespace, job, resource) (
            increase(nodesmith_cache_failures_total{job="nodesmith"}[10m])
          ) > 5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            The operator cannot watch {{ $labels.resource }}, so what depends on them waits or is
            out of date.
          description: >-
            `watch failed` in the log gives the cause. `nodesmith doctor` finds a missing
            permission.

  - name: nodesmith-machines
    rules:
      - alert: NodesmithMachinesFrozen
        expr: |
          max by (cluster, namespace, job) (mcm_machine_controller_frozen{job="nodesmith"}) == 1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: >-
            An API server is out of reach, so no machine is created or replaced.
          description: >-
            Restore the control or target cluster's API server, or the operator's access to it. Work
            resumes by itself.

      - alert: NodesmithPoolFrozen
        expr: |
          max by (cluster, namespace, job, name) (
            last_over_time(mcm_machine_deployment_status_condition{job="nodesmith", condition="Frozen"}[5m])
          ) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            MachineDeployment {{ $labels.name }} has too many machines, and creates no more.
          description: >-
            See with `kubectl get machines` why the old ones are not deleted. It thaws once they
            are.

      - alert: NodesmithPoolShort
        expr: |
          max by (cluster, namespace, job, name) (
            mcm_machine_deployment_info_spec_replicas{job="nodesmith"}
            - mcm_machine_deployment_status_available_replicas{job="nodesmith"}
          ) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: >-
            For an hour, MachineDeployment {{ $labels.name }} has lacked machines: {{ $value }} at
            present.
          description: >-
            Its `status.failedMachines` has the cloud's errors, such as a quota. `nodesmith status`
            shows nodes that do not join. A long rollout with `maxUnavailable` looks the same.

      - alert: NodesmithPoolDown
        expr: |
          max by (cluster, namespace, job, name) (
            mcm_machine_deployment_status_available_replicas{job="nodesmith"} == 0
            and mcm_machine_deployment_info_spec_replicas{job="nodesmith"} > 0
          )
        for: 30m
        labels:
          severity: critical
        annotations:
          summary: >-
            MachineDeployment {{ $labels.name }} has no available machine.
          description: >-
            Its `status.failedMachines` has the cloud's errors. If the VMs exist, check their user
            data and their way to the API server.

      - alert: NodesmithCloudCallsFailing
        expr: |
          sum by (cluster, namespace, job, provider) (
            rate(mcm_cloud_api_requests_failed_total{job="nodesmith"}[15m])
          )
          /
          sum by (cluster, namespace, job, provider) (
            rate(mcm_cloud_api_requests_total{job="nodesmith"}[15m])
          ) > 0.5
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the calls to {{ $labels.provider }} fail.
          description: >-
            A Machine's `status.lastOperation` and the log have the error. Check the credentials in
            the class's Secret, and the cloud's quotas.

  - name: nodesmith-tuning
    rules:
      - alert: NodesmithTuningNodesDegraded
        expr: |
          max by (cluster, namespace, job) (
            last_over_time(nodesmith_tuning_nodes{job="nodesmith", state="degraded"}[5m])
          ) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            Nodes whose tuning is Degraded: {{ $value }}.
          description: >-
            `nodesmith status` names them, and `nodesmith explain node/NAME` gives TuneD's error.

      - alert: NodesmithTuningNotApplied
        expr: |
          max by (cluster, namespace, job) (
            last_over_time(nodesmith_tuning_nodes{job="nodesmith", state="waiting"}[5m])
          ) > 0
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: >-
            For two hours, some nodes have lacked their tuning: {{ $value }} at present.
          description: >-
            `nodesmith status` names them. Read the log of the agent on one.

      - alert: NodesmithTuningAgentsUnavailable
        expr: |
          max by (cluster, namespace, job) (
            last_over_time(nodesmith_tuning_agents{job="nodesmith", state="unavailable"}[5m])
          )
          /
          sum by (cluster, namespace, job) (
            max by (cluster, namespace, job, state) (
              last_over_time(nodesmith_tuning_agents{job="nodesmith"}[5m])
            )
          ) > 0.2
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the tuning agents are unavailable.
          description: >-
            `nodesmith doctor` says whether they crash, lack their image or are not scheduled.

      - alert: NodesmithTunedInvalid
        expr: |
          max by (cluster, namespace, job) (
            last_over_time(nto_invalid_tuned_exist_info{job="nodesmith"}[5m])
          ) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            A Tuned is not valid.
          description: >-
            `nodesmith status` names it, and its condition Valid names the field.

      - alert: NodesmithRebootsHalted
        expr: |
          max by (cluster, namespace, job, state) (
            last_over_time(nodesmith_reboot_nodes{job="nodesmith", state=~"Stuck|Failed"}[5m])
          ) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            A node's reboot is {{ $labels.state }}, and no other node is rebooted.
          description: >-
            `kubectl get nodeboots -A` names it. Bring a Stuck node back, or delete it. Repair a
            Failed one, or change the kernel arguments.

  - name: nodesmith-devices
    rules:
      - alert: NodesmithDevicesNotReady
        expr: |
          max by (cluster, namespace, job) (
            last_over_time(nodesmith_device_nodes{job="nodesmith", state="unready"}[5m])
          ) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            Nodes whose devices are not ready: {{ $value }}.
          description: >-
            `kubectl get nodedevices -A` names them, and their conditions give the cause.

      - alert: NodesmithVfChangeFailing
        expr: |
          max by (cluster, namespace, job) (
            last_over_time(nodesmith_vf_drains{job="nodesmith", phase="Failed"}[5m])
          ) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            Nodes on which a change of VFs has failed: {{ $value }}.
          description: >-
            `spec.drain.message` of their NodeDevices says what held the drain or the agent. Each
            retry evicts pods again.

  - name: nodesmith-compliance
    rules:
      - alert: NodesmithScansFailing
        expr: |
          max by (cluster, namespace, job) (
            last_over_time(nodesmith_scans{job="nodesmith", state="ERROR"}[5m])
          ) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            ComplianceScans that ended in ERROR, and so checked too little: {{ $value }}.
          description: >-
            `nodesmith status` names them with the error. Remove its cause, then run `nodesmith
            compliance rescan NAME`.

      - alert: NodesmithScansUnfinished
        expr: |
          max by (cluster, namespace, job) (
            last_over_time(nodesmith_scans{job="nodesmith", state="unfinished"}[5m])
          ) > 0
        for: 6h
        labels:
          severity: warning
        annotations:
          summary: >-
            For six hours, some ComplianceScan has always been unfinished.
          description: >-
            `kubectl get compliancescans -A` shows its phase, and its Events what it waits for, such
            as content or a volume.

  - name: nodesmith-optimize
    rules:
      - alert: NodesmithActionsFailed
        expr: |
          sum by (cluster, namespace, job, type) (
            increase(nodesmith_actions_finished_total{job="nodesmith", phase="Failed"}[1h])
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: >-
            An Action of type {{ $labels.type }} has failed in the last hour.
          description: >-
            `kubectl get actions -A` names it, and its `status.message` says why.

      - alert: NodesmithUsageNotCollected
        expr: |
          sum by (cluster, namespace, job, source) (
            rate(nodesmith_usage_reads_total{job="nodesmith", outcome="error"}[15m])
          )
          /
          sum by (cluster, namespace, job, source) (
            rate(nodesmith_usage_reads_total{job="nodesmith"}[15m])
          ) > 0.25
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the readings of usage from {{ $labels.source }}
            fail.
          description: >-
            Sizing goes on from older samples. The log has the error: check the way to the kubelets,
            or to Prometheus.

      - alert: NodesmithUsageCheckpointUnreadable
        expr: |
          max by (cluster, namespace, job) (
            last_over_time(nodesmith_usage_unreadable_checkpoints{job="nodesmith"}[5m])
          ) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            A UsageCheckpoint cannot be read, so its containers are not sized.
          description: >-
            It has the Event UnreadableCheckpoint. Run the release that wrote it, or delete it to
            start their history afresh.

  - name: nodesmith-fleet
    rules:
      - alert: NodesmithPermitHeldTooLong
        expr: |
          max by (cluster, namespace, job) (
            last_over_time(nodesmith_oldest_permit_age_seconds{job="nodesmith"}[5m])
          ) > 3 * 3600
        labels:
          severity: warning
        annotations:
          summary: >-
            A node has been out of service under a permit for {{ $value | humanizeDuration }}.
          description: >-
            A permit never times out, and others may wait for it. `kubectl get disruptionledger`
            names the node, and `nodesmith explain node/NAME` what holds it.

      - alert: NodesmithBudgetExceeded
        expr: |
          max by (cluster, namespace, job, policy) (
            nodesmith_budget_out_nodes{job="nodesmith"}
            - nodesmith_budget_allowed_nodes{job="nodesmith"}
          ) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: >-
            More nodes of NodePolicy {{ $labels.policy }} are out than its budget allows.
          description: >-
            Rollouts and reboots wait meanwhile. Its `status.disruption.outNodes` names them:
            repair, uncordon or delete them.

      - alert: NodesmithGateTimedOut
        expr: |
          max by (cluster, namespace, job, state) (
            last_over_time(nodesmith_gated_nodes{job="nodesmith", state=~"TimedOut|Failed"}[5m])
          ) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            Nodes whose readiness gate is {{ $labels.state }}, and that take no work: {{ $value }}.
          description: >-
            `nodesmith status` names them and what they lack. `nodesmith release node/NAME` lets one
            in as it is.

      - alert: NodesmithNodesDrifted
        expr: |
          max by (cluster, namespace, job, policy) (
            last_over_time(nodesmith_drifted_nodes{job="nodesmith"}[5m])
          ) > 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: >-
            Nodes in service that have drifted under NodePolicy {{ $labels.policy }}:
            {{ $value }}.
          description: >-
            Its `status.readiness.driftedNodes` says what is wrong with each.

      - alert: NodesmithRolloutFailed
        expr: |
          max by (cluster, namespace, job, policy) (
            last_over_time(nodesmith_rollout_phase{job="nodesmith", phase="Failed"}[5m])
          ) == 1
        labels:
          severity: warning
        annotations:
          summary: >-
            The tuning rollout of NodePolicy {{ $labels.policy }} has failed, and its nodes go back.
          description: >-
            `nodesmith rollout status` says why. Correct the Tuned, or run `nodesmith rollout retry
            {{ $labels.policy }}`.

      - alert: NodesmithRolloutBlocked
        expr: |
          max by (cluster, namespace, job, policy) (
            last_over_time(nodesmith_rollout_phase{job="nodesmith", phase="Blocked"}[5m])
          ) == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: >-
            For an hour, the tuning rollout of NodePolicy {{ $labels.policy }} has been blocked.
          description: >-
            `nodesmith rollout status` says what it waits for.

      - alert: NodesmithPolicyInvalid
        expr: |
          max by (cluster, namespace, job, policy) (
            last_over_time(nodesmith_policy_invalid{job="nodesmith"}[5m])
          ) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            NodePolicy {{ $labels.policy }} is not valid.
          description: >-
            `kubectl describe nodepolicy {{ $labels.policy }}` names the field.

      - alert: NodesmithNodeConflicts
        expr: |
          max by (cluster, namespace, job) (
            last_over_time(nodesmith_conflicted_nodes{job="nodesmith"}[5m])
          ) > 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: >-
            Nodes of which two areas ask what cannot both be had: {{ $value }}.
          description: >-
            `kubectl get nodeconflicts` names both sides and the cure.
