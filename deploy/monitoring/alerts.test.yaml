# Run with `promtool test rules alerts.test.yaml`. Each series has one sample a minute.
rule_files: [alerts.yaml, basic-alerts.yaml]
evaluation_interval: 1m
tests:
  - name: "NodesmithAreaHasNoLeader: a standby is no fault, but nobody leading is"
    interval: 1m
    input_series:
      - series: 'nodesmith_leader{job="nodesmith", instance="a", area="tuning"}'
        values: 1x29 0x20
      - series: 'nodesmith_leader{job="nodesmith", instance="b", area="tuning"}'
        values: 0x50
      - series: 'nodesmith_passive{job="nodesmith", instance="a", area="tuning"}'
        values: 0x50
    alert_rule_test:
      - {eval_time: 29m, alertname: NodesmithAreaHasNoLeader}
      - {eval_time: 39m, alertname: NodesmithAreaHasNoLeader}
      - eval_time: 41m
        alertname: NodesmithAreaHasNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: nodesmith, area: tuning}
            exp_annotations:
              summary: >-
                No replica runs tuning.
              description: >-
                Run `nodesmith doctor`. The operator's log and /readyz name a missing CRD, a refused
                permission or a crash.

  - name: "NodesmithAreaHasNoLeader: a passive area needs none"
    interval: 1m
    input_series:
      - series: 'nodesmith_leader{job="nodesmith", instance="a", area="tuning"}'
        values: 0x30
      - series: 'nodesmith_passive{job="nodesmith", instance="a", area="tuning"}'
        values: 1x30
    alert_rule_test:
      - {eval_time: 30m, alertname: NodesmithAreaHasNoLeader}

  - name: "NodesmithAreaHasSeveralLeaders: a handover is none, but two that stay are"
    interval: 1m
    input_series:
      - series: 'nodesmith_leader{job="nodesmith", instance="a", area="fleet"}'
        values: 1x50
      - series: 'nodesmith_leader{job="nodesmith", instance="b", area="fleet"}'
        values: 0x9 1 0x18 1x20
    alert_rule_test:
      - {eval_time: 10m, alertname: NodesmithAreaHasSeveralLeaders}
      - {eval_time: 25m, alertname: NodesmithAreaHasSeveralLeaders}
      - eval_time: 45m
        alertname: NodesmithAreaHasSeveralLeaders
        exp_alerts:
          - exp_labels: {severity: critical, job: nodesmith, area: fleet}
            exp_annotations:
              summary: >-
                2 replicas run fleet at once.
              description: >-
                Turn `leaderElection.enabled` on, or scale to one replica. If each pod is scraped
                twice, remove one scrape.

  - name: "NodesmithAreaHasSeveralLeaders: each installation has its own"
    interval: 1m
    input_series:
      - series: 'nodesmith_leader{job="nodesmith", instance="a", area="fleet", namespace="one"}'
        values: 1x20
      - series: 'nodesmith_leader{job="nodesmith", instance="b", area="fleet", namespace="two"}'
        values: 1x20
    alert_rule_test:
      - {eval_time: 20m, alertname: NodesmithAreaHasSeveralLeaders}

  - name: "NodesmithAreaPassive: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'nodesmith_passive{job="nodesmith", instance="a", area="machines"}'
        values: 0x9 1x70 0x5
    alert_rule_test:
      - {eval_time: 69m, alertname: NodesmithAreaPassive}
      - {eval_time: 82m, alertname: NodesmithAreaPassive}
      - eval_time: 71m
        alertname: NodesmithAreaPassive
        exp_alerts:
          - exp_labels: {severity: info, job: nodesmith, area: machines}
            exp_annotations:
              summary: >-
                For an hour, machines has left its work to the operator that it replaces.
              description: >-
                `nodesmith doctor` names that Deployment. Scale it to 0, or leave the area out of
                `install --only`.

  - name: "NodesmithPauseLeftOn: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'nodesmith_paused{job="nodesmith", instance="a", area="tuning"}'
        values: 0x9 1x250 0x5
    alert_rule_test:
      - {eval_time: 249m, alertname: NodesmithPauseLeftOn}
      - {eval_time: 262m, alertname: NodesmithPauseLeftOn}
      - eval_time: 251m
        alertname: NodesmithPauseLeftOn
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith, area: tuning}
            exp_annotations:
              summary: >-
                For four hours, tuning has been paused.
              description: >-
                Nothing is repaired meanwhile. `kubectl get pauses` gives the reason, and `nodesmith
                resume tuning` ends it.

  - name: "NodesmithPauseLeftOn: a change of leader does not start the wait anew"
    interval: 1m
    input_series:
      - series: 'nodesmith_paused{job="nodesmith", instance="a", area="tuning"}'
        values: 1x120 stale
      - series: 'nodesmith_paused{job="nodesmith", instance="b", area="tuning"}'
        values: _x123 1x125 0x5
    alert_rule_test:
      - {eval_time: 239m, alertname: NodesmithPauseLeftOn}
      - {eval_time: 251m, alertname: NodesmithPauseLeftOn}
      - eval_time: 241m
        alertname: NodesmithPauseLeftOn
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith, area: tuning}
            exp_annotations:
              summary: >-
                For four hours, tuning has been paused.
              description: >-
                Nothing is repaired meanwhile. `kubectl get pauses` gives the reason, and `nodesmith
                resume tuning` ends it.

  - name: "NodesmithSettingsRefused: one replica is enough"
    interval: 1m
    input_series:
      - series: 'nodesmith_settings_valid{job="nodesmith", instance="a"}'
        values: 1x40
      - series: 'nodesmith_settings_valid{job="nodesmith", instance="b"}'
        values: 1x19 0x20
    alert_rule_test:
      - {eval_time: 19m, alertname: NodesmithSettingsRefused}
      - {eval_time: 29m, alertname: NodesmithSettingsRefused}
      - eval_time: 31m
        alertname: NodesmithSettingsRefused
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith}
            exp_annotations:
              summary: >-
                The settings are refused, and a restarted operator would not start.
              description: >-
                `nodesmith doctor` and the log name the line. Correct `settings.yaml` in the
                installation's ConfigMap.

  - name: "NodesmithRestarting: one restart is none, three are"
    interval: 1m
    input_series:
      - series: 'process_start_time_seconds{job="nodesmith", instance="a"}'
        values: 1x9 2x19 3x4 4x9
    alert_rule_test:
      - {eval_time: 29m, alertname: NodesmithRestarting}
      - eval_time: 40m
        alertname: NodesmithRestarting
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith}
            exp_annotations:
              summary: >-
                An operator pod has restarted 3 times in an hour.
              description: >-
                `kubectl describe pod` shows whether it ran out of memory or failed a probe. Read
                `kubectl logs --previous`.

  - name: "NodesmithReconcilesFailing: fires on a lasting share of failures"
    interval: 1m
    input_series:
      - series: 'nodesmith_reconciles_total{job="nodesmith", instance="a", outcome="retry", controller="profile"}'
        values: 0x19 0+30x70
      - series: 'nodesmith_reconciles_total{job="nodesmith", instance="a", outcome="done", controller="profile"}'
        values: 0+40x19 800+10x70
    alert_rule_test:
      - {eval_time: 19m, alertname: NodesmithReconcilesFailing}
      - {eval_time: 45m, alertname: NodesmithReconcilesFailing}
      - eval_time: 75m
        alertname: NodesmithReconcilesFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith, controller: profile}
            exp_annotations:
              summary: >-
                75% of the reconciles of profile fail.
              description: >-
                Look for `reconcile failed` and `reconcile crashed` in the operator's log, which
                name the object and the cause.

  - name: "NodesmithQueueBacklog: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'nodesmith_queue_depth{job="nodesmith", instance="a", controller="profile"}'
        values: 0x9 5000x40 0x5
    alert_rule_test:
      - {eval_time: 39m, alertname: NodesmithQueueBacklog}
      - {eval_time: 52m, alertname: NodesmithQueueBacklog}
      - eval_time: 41m
        alertname: NodesmithQueueBacklog
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith, controller: profile}
            exp_annotations:
              summary: >-
                5000 objects wait for profile, whose queue does not empty.
              description: >-
                See on the dashboard whether the operator lacks CPU or the API server is slow.

  - name: "NodesmithApiRequestsFailing: fires on a lasting share of failures"
    interval: 1m
    input_series:
      - series: 'nodesmith_api_requests_total{job="nodesmith", instance="a", code="error"}'
        values: 0x19 0+30x55
      - series: 'nodesmith_api_requests_total{job="nodesmith", instance="a", code="200"}'
        values: 0+40x19 800+10x55
    alert_rule_test:
      - {eval_time: 19m, alertname: NodesmithApiRequestsFailing}
      - {eval_time: 30m, alertname: NodesmithApiRequestsFailing}
      - eval_time: 60m
        alertname: NodesmithApiRequestsFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith}
            exp_annotations:
              summary: >-
                75% of the operator's requests get no answer, a 401 or a server error.
              description: >-
                Check the API server and its admission webhooks. With a target cluster, check that
                the token has not expired.

  - name: "NodesmithApiRequestsFailing: conflicts and refused evictions are routine"
    interval: 1m
    input_series:
      - series: 'nodesmith_api_requests_total{job="nodesmith", instance="a", code="200"}'
        values: 0+10x40
      - series: 'nodesmith_api_requests_total{job="nodesmith", instance="a", code="404"}'
        values: 0+10x40
      - series: 'nodesmith_api_requests_total{job="nodesmith", instance="a", code="409"}'
        values: 0+10x40
      - series: 'nodesmith_api_requests_total{job="nodesmith", instance="a", code="429"}'
        values: 0+10x40
    alert_rule_test:
      - {eval_time: 40m, alertname: NodesmithApiRequestsFailing}

  - name: "NodesmithWatchFailing: a cut now and then is none"
    interval: 1m
    input_series:
      - series: 'nodesmith_cache_failures_total{job="nodesmith", instance="a", resource="nodes"}'
        values: 0x9 1x9 2x19 3+2x30
    alert_rule_test:
      - {eval_time: 39m, alertname: NodesmithWatchFailing}
      - eval_time: 65m
        alertname: NodesmithWatchFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith, resource: nodes}
            exp_annotations:
              summary: >-
                The operator cannot watch nodes, so what depends on them waits or is out of date.
              description: >-
                `watch failed` in the log gives the cause. `nodesmith doctor` finds a missing
                permission.

  - name: "NodesmithMachinesFrozen: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'mcm_machine_controller_frozen{job="nodesmith", instance="a"}'
        values: 0x9 1x20 0x5
    alert_rule_test:
      - {eval_time: 19m, alertname: NodesmithMachinesFrozen}
      - {eval_time: 32m, alertname: NodesmithMachinesFrozen}
      - eval_time: 21m
        alertname: NodesmithMachinesFrozen
        exp_alerts:
          - exp_labels: {severity: critical, job: nodesmith}
            exp_annotations:
              summary: >-
                An API server is out of reach, so no machine is created or replaced.
              description: >-
                Restore the control or target cluster's API server, or the operator's access to it.
                Work resumes by itself.

  - name: "NodesmithPoolFrozen: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'mcm_machine_deployment_status_condition{job="nodesmith", instance="a", name="workers", condition="Frozen"}'
        values: 0x9 1x25 0x5
    alert_rule_test:
      - {eval_time: 24m, alertname: NodesmithPoolFrozen}
      - {eval_time: 37m, alertname: NodesmithPoolFrozen}
      - eval_time: 26m
        alertname: NodesmithPoolFrozen
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith, name: workers}
            exp_annotations:
              summary: >-
                MachineDeployment workers has too many machines, and creates no more.
              description: >-
                See with `kubectl get machines` why the old ones are not deleted. It thaws once they
                are.

  - name: "NodesmithPoolShort: a scale-up that ends is none"
    interval: 1m
    input_series:
      - series: 'mcm_machine_deployment_info_spec_replicas{job="nodesmith", instance="a", name="workers"}'
        values: 5x110
      - series: 'mcm_machine_deployment_status_available_replicas{job="nodesmith", instance="a", name="workers"}'
        values: 3x19 5x9 3x80
    alert_rule_test:
      - {eval_time: 19m, alertname: NodesmithPoolShort}
      - {eval_time: 89m, alertname: NodesmithPoolShort}
      - eval_time: 91m
        alertname: NodesmithPoolShort
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith, name: workers}
            exp_annotations:
              summary: >-
                For an hour, MachineDeployment workers has lacked machines: 2 at present.
              description: >-
                Its `status.failedMachines` has the cloud's errors, such as a quota. `nodesmith
                status` shows nodes that do not join. A long rollout with `maxUnavailable` looks the
                same.

  - name: "NodesmithPoolDown: a pool that is scaled to 0 is none"
    interval: 1m
    input_series:
      - series: 'mcm_machine_deployment_info_spec_replicas{job="nodesmith", instance="a", name="workers"}'
        values: 5x45
      - series: 'mcm_machine_deployment_status_available_replicas{job="nodesmith", instance="a", name="workers"}'
        values: 1x9 0x35
      - series: 'mcm_machine_deployment_info_spec_replicas{job="nodesmith", instance="a", name="spare"}'
        values: 0x45
      - series: 'mcm_machine_deployment_status_available_replicas{job="nodesmith", instance="a", name="spare"}'
        values: 0x45
    alert_rule_test:
      - {eval_time: 39m, alertname: NodesmithPoolDown}
      - eval_time: 41m
        alertname: NodesmithPoolDown
        exp_alerts:
          - exp_labels: {severity: critical, job: nodesmith, name: workers}
            exp_annotations:
              summary: >-
                MachineDeployment workers has no available machine.
              description: >-
                Its `status.failedMachines` has the cloud's errors. If the VMs exist, check their
                user data and their way to the API server.

  - name: "NodesmithCloudCallsFailing: fires on a lasting share of failures"
    interval: 1m
    input_series:
      - series: 'mcm_cloud_api_requests_failed_total{job="nodesmith", instance="a", provider="AWS"}'
        values: 0x19 0+30x70
      - series: 'mcm_cloud_api_requests_total{job="nodesmith", instance="a", provider="AWS"}'
        values: 0+40x19 800+40x70
    alert_rule_test:
      - {eval_time: 19m, alertname: NodesmithCloudCallsFailing}
      - {eval_time: 45m, alertname: NodesmithCloudCallsFailing}
      - eval_time: 75m
        alertname: NodesmithCloudCallsFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith, provider: AWS}
            exp_annotations:
              summary: >-
                75% of the calls to AWS fail.
              description: >-
                A Machine's `status.lastOperation` and the log have the error. Check the credentials
                in the class's Secret, and the cloud's quotas.

  - name: "NodesmithTuningNodesDegraded: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'nodesmith_tuning_nodes{job="nodesmith", instance="a", state="degraded"}'
        values: 0x9 3x40 0x5
      - series: 'nodesmith_tuning_nodes{job="nodesmith", instance="a", state="deferred"}'
        values: 7x57
    alert_rule_test:
      - {eval_time: 39m, alertname: NodesmithTuningNodesDegraded}
      - {eval_time: 52m, alertname: NodesmithTuningNodesDegraded}
      - eval_time: 41m
        alertname: NodesmithTuningNodesDegraded
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith}
            exp_annotations:
              summary: >-
                Nodes whose tuning is Degraded: 3.
              description: >-
                `nodesmith status` names them, and `nodesmith explain node/NAME` gives TuneD's
                error.

  - name: "NodesmithTuningNodesDegraded: a leader that is gone keeps nothing firing"
    interval: 1m
    input_series:
      - series: 'nodesmith_tuning_nodes{job="nodesmith", instance="a", state="degraded"}'
        values: 3x40 stale
      - series: 'nodesmith_tuning_nodes{job="nodesmith", instance="b", state="degraded"}'
        values: _x41 0x10
    alert_rule_test:
      - {eval_time: 46m, alertname: NodesmithTuningNodesDegraded}
      - eval_time: 40m
        alertname: NodesmithTuningNodesDegraded
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith}
            exp_annotations:
              summary: >-
                Nodes whose tuning is Degraded: 3.
              description: >-
                `nodesmith status` names them, and `nodesmith explain node/NAME` gives TuneD's
                error.

  - name: "NodesmithTuningNotApplied: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'nodesmith_tuning_nodes{job="nodesmith", instance="a", state="waiting"}'
        values: 0x9 2x130 0x5
      - series: 'nodesmith_tuning_nodes{job="nodesmith", instance="a", state="deferred"}'
        values: 7x147
    alert_rule_test:
      - {eval_time: 129m, alertname: NodesmithTuningNotApplied}
      - {eval_time: 142m, alertname: NodesmithTuningNotApplied}
      - eval_time: 131m
        alertname: NodesmithTuningNotApplied
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith}
            exp_annotations:
              summary: >-
                For two hours, some nodes have lacked their tuning: 2 at present.
              description: >-
                `nodesmith status` names them. Read the log of the agent on one.

  - name: "NodesmithTuningAgentsUnavailable: a rolling update's tenth is none"
    interval: 1m
    input_series:
      - series: 'nodesmith_tuning_agents{job="nodesmith", instance="a", state="unavailable"}'
        values: 10x39 50x35
      - series: 'nodesmith_tuning_agents{job="nodesmith", instance="a", state="available"}'
        values: 90x39 50x35
    alert_rule_test:
      - {eval_time: 39m, alertname: NodesmithTuningAgentsUnavailable}
      - {eval_time: 69m, alertname: NodesmithTuningAgentsUnavailable}
      - eval_time: 71m
        alertname: NodesmithTuningAgentsUnavailable
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith}
            exp_annotations:
              summary: >-
                50% of the tuning agents are unavailable.
              description: >-
                `nodesmith doctor` says whether they crash, lack their image or are not scheduled.

  - name: "NodesmithTunedInvalid: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'nto_invalid_tuned_exist_info{job="nodesmith", instance="a"}'
        values: 0x9 1x25 0x5
    alert_rule_test:
      - {eval_time: 24m, alertname: NodesmithTunedInvalid}
      - {eval_time: 37m, alertname: NodesmithTunedInvalid}
      - eval_time: 26m
        alertname: NodesmithTunedInvalid
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith}
            exp_annotations:
              summary: >-
                A Tuned is not valid.
              description: >-
                `nodesmith status` names it, and its condition Valid names the field.

  - name: "NodesmithRebootsHalted: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'nodesmith_reboot_nodes{job="nodesmith", instance="a", state="Stuck"}'
        values: 0x9 1x25 0x5
      - series: 'nodesmith_reboot_nodes{job="nodesmith", instance="a", state="Pending"}'
        values: 7x42
    alert_rule_test:
      - {eval_time: 24m, alertname: NodesmithRebootsHalted}
      - {eval_time: 37m, alertname: NodesmithRebootsHalted}
      - eval_time: 26m
        alertname: NodesmithRebootsHalted
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith, state: Stuck}
            exp_annotations:
              summary: >-
                A node's reboot is Stuck, and no other node is rebooted.
              description: >-
                `kubectl get nodeboots -A` names it. Bring a Stuck node back, or delete it. Repair a
                Failed one, or change the kernel arguments.

  - name: "NodesmithDevicesNotReady: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'nodesmith_device_nodes{job="nodesmith", instance="a", state="unready"}'
        values: 0x9 2x40 0x5
      - series: 'nodesmith_device_nodes{job="nodesmith", instance="a", state="ready"}'
        values: 7x57
    alert_rule_test:
      - {eval_time: 39m, alertname: NodesmithDevicesNotReady}
      - {eval_time: 52m, alertname: NodesmithDevicesNotReady}
      - eval_time: 41m
        alertname: NodesmithDevicesNotReady
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith}
            exp_annotations:
              summary: >-
                Nodes whose devices are not ready: 2.
              description: >-
                `kubectl get nodedevices -A` names them, and their conditions give the cause.

  - name: "NodesmithVfChangeFailing: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'nodesmith_vf_drains{job="nodesmith", instance="a", phase="Failed"}'
        values: 0x9 1x25 0x5
      - series: 'nodesmith_vf_drains{job="nodesmith", instance="a", phase="Waiting"}'
        values: 7x42
    alert_rule_test:
      - {eval_time: 24m, alertname: NodesmithVfChangeFailing}
      - {eval_time: 37m, alertname: NodesmithVfChangeFailing}
      - eval_time: 26m
        alertname: NodesmithVfChangeFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith}
            exp_annotations:
              summary: >-
                Nodes on which a change of VFs has failed: 1.
              description: >-
                `spec.drain.message` of their NodeDevices says what held the drain or the agent.
                Each retry evicts pods again.

  - name: "NodesmithScansFailing: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'nodesmith_scans{job="nodesmith", instance="a", state="ERROR"}'
        values: 0x9 1x25 0x5
      - series: 'nodesmith_scans{job="nodesmith", instance="a", state="NON-COMPLIANT"}'
        values: 7x42
    alert_rule_test:
      - {eval_time: 24m, alertname: NodesmithScansFailing}
      - {eval_time: 37m, alertname: NodesmithScansFailing}
      - eval_time: 26m
        alertname: NodesmithScansFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith}
            exp_annotations:
              summary: >-
                ComplianceScans that ended in ERROR, and so checked too little: 1.
              description: >-
                `nodesmith status` names them with the error. Remove its cause, then run `nodesmith
                compliance rescan NAME`.

  - name: "NodesmithScansUnfinished: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'nodesmith_scans{job="nodesmith", instance="a", state="unfinished"}'
        values: 0x9 1x370 0x5
      - series: 'nodesmith_scans{job="nodesmith", instance="a", state="COMPLIANT"}'
        values: 7x387
    alert_rule_test:
      - {eval_time: 369m, alertname: NodesmithScansUnfinished}
      - {eval_time: 382m, alertname: NodesmithScansUnfinished}
      - eval_time: 371m
        alertname: NodesmithScansUnfinished
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith}
            exp_annotations:
              summary: >-
                For six hours, some ComplianceScan has always been unfinished.
              description: >-
                `kubectl get compliancescans -A` shows its phase, and its Events what it waits for,
                such as content or a volume.

  - name: "NodesmithActionsFailed: the first failure counts, for an hour"
    interval: 1m
    input_series:
      - series: 'nodesmith_actions_finished_total{job="nodesmith", instance="a", type="Resize", phase="Failed"}'
        values: 0x9 1x70
      - series: 'nodesmith_actions_finished_total{job="nodesmith", instance="a", type="Resize", phase="Succeeded"}'
        values: 0+1x80
    alert_rule_test:
      - {eval_time: 9m, alertname: NodesmithActionsFailed}
      - {eval_time: 75m, alertname: NodesmithActionsFailed}
      - eval_time: 11m
        alertname: NodesmithActionsFailed
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith, type: Resize}
            exp_annotations:
              summary: >-
                An Action of type Resize has failed in the last hour.
              description: >-
                `kubectl get actions -A` names it, and its `status.message` says why.

  - name: "NodesmithUsageNotCollected: fires on a lasting share of failures"
    interval: 1m
    input_series:
      - series: 'nodesmith_usage_reads_total{job="nodesmith", instance="a", outcome="error", source="summary"}'
        values: 0x19 0+30x70
      - series: 'nodesmith_usage_reads_total{job="nodesmith", instance="a", outcome="ok", source="summary"}'
        values: 0+40x19 800+10x70
    alert_rule_test:
      - {eval_time: 19m, alertname: NodesmithUsageNotCollected}
      - {eval_time: 45m, alertname: NodesmithUsageNotCollected}
      - eval_time: 75m
        alertname: NodesmithUsageNotCollected
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith, source: summary}
            exp_annotations:
              summary: >-
                75% of the readings of usage from summary fail.
              description: >-
                Sizing goes on from older samples. The log has the error: check the way to the
                kubelets, or to Prometheus.

  - name: "NodesmithUsageCheckpointUnreadable: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'nodesmith_usage_unreadable_checkpoints{job="nodesmith", instance="a"}'
        values: 0x9 1x25 0x5
    alert_rule_test:
      - {eval_time: 24m, alertname: NodesmithUsageCheckpointUnreadable}
      - {eval_time: 37m, alertname: NodesmithUsageCheckpointUnreadable}
      - eval_time: 26m
        alertname: NodesmithUsageCheckpointUnreadable
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith}
            exp_annotations:
              summary: >-
                A UsageCheckpoint cannot be read, so its containers are not sized.
              description: >-
                It has the Event UnreadableCheckpoint. Run the release that wrote it, or delete it
                to start their history afresh.

  - name: "NodesmithPermitHeldTooLong: the ledger's own age counts, so a restart hides nothing"
    interval: 1m
    input_series:
      - series: 'nodesmith_oldest_permit_age_seconds{job="nodesmith", instance="a"}'
        values: 10200+60x15 0x5
    alert_rule_test:
      - {eval_time: 9m, alertname: NodesmithPermitHeldTooLong}
      - {eval_time: 17m, alertname: NodesmithPermitHeldTooLong}
      - eval_time: 15m
        alertname: NodesmithPermitHeldTooLong
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith}
            exp_annotations:
              summary: >-
                A node has been out of service under a permit for 3h 5m 0s.
              description: >-
                A permit never times out, and others may wait for it. `kubectl get disruptionledger`
                names the node, and `nodesmith explain node/NAME` what holds it.

  - name: "NodesmithBudgetExceeded: a budget that is merely used up is none"
    interval: 1m
    input_series:
      - series: 'nodesmith_budget_allowed_nodes{job="nodesmith", instance="a", policy="workers"}'
        values: 2x140
      - series: 'nodesmith_budget_out_nodes{job="nodesmith", instance="a", policy="workers"}'
        values: 2x69 3x70
    alert_rule_test:
      - {eval_time: 69m, alertname: NodesmithBudgetExceeded}
      - {eval_time: 129m, alertname: NodesmithBudgetExceeded}
      - eval_time: 131m
        alertname: NodesmithBudgetExceeded
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith, policy: workers}
            exp_annotations:
              summary: >-
                More nodes of NodePolicy workers are out than its budget allows.
              description: >-
                Rollouts and reboots wait meanwhile. Its `status.disruption.outNodes` names them:
                repair, uncordon or delete them.

  - name: "NodesmithGateTimedOut: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'nodesmith_gated_nodes{job="nodesmith", instance="a", state="TimedOut"}'
        values: 0x9 2x20 0x5
      - series: 'nodesmith_gated_nodes{job="nodesmith", instance="a", state="Waiting"}'
        values: 7x37
    alert_rule_test:
      - {eval_time: 19m, alertname: NodesmithGateTimedOut}
      - {eval_time: 32m, alertname: NodesmithGateTimedOut}
      - eval_time: 21m
        alertname: NodesmithGateTimedOut
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith, state: TimedOut}
            exp_annotations:
              summary: >-
                Nodes whose readiness gate is TimedOut, and that take no work: 2.
              description: >-
                `nodesmith status` names them and what they lack. `nodesmith release node/NAME` lets
                one in as it is.

  - name: "NodesmithNodesDrifted: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'nodesmith_drifted_nodes{job="nodesmith", instance="a", policy="workers"}'
        values: 0x9 4x70 0x5
    alert_rule_test:
      - {eval_time: 69m, alertname: NodesmithNodesDrifted}
      - {eval_time: 82m, alertname: NodesmithNodesDrifted}
      - eval_time: 71m
        alertname: NodesmithNodesDrifted
        exp_alerts:
          - exp_labels: {severity: info, job: nodesmith, policy: workers}
            exp_annotations:
              summary: >-
                Nodes in service that have drifted under NodePolicy workers: 4.
              description: >-
                Its `status.readiness.driftedNodes` says what is wrong with each.

  - name: "NodesmithRolloutFailed: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'nodesmith_rollout_phase{job="nodesmith", instance="a", policy="workers", phase="Failed"}'
        values: 0x9 1x10 0x5
    alert_rule_test:
      - {eval_time: 9m, alertname: NodesmithRolloutFailed}
      - {eval_time: 22m, alertname: NodesmithRolloutFailed}
      - eval_time: 11m
        alertname: NodesmithRolloutFailed
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith, policy: workers}
            exp_annotations:
              summary: >-
                The tuning rollout of NodePolicy workers has failed, and its nodes go back.
              description: >-
                `nodesmith rollout status` says why. Correct the Tuned, or run `nodesmith rollout
                retry workers`.

  - name: "NodesmithRolloutBlocked: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'nodesmith_rollout_phase{job="nodesmith", instance="a", policy="workers", phase="Blocked"}'
        values: 0x9 1x70 0x5
    alert_rule_test:
      - {eval_time: 69m, alertname: NodesmithRolloutBlocked}
      - {eval_time: 82m, alertname: NodesmithRolloutBlocked}
      - eval_time: 71m
        alertname: NodesmithRolloutBlocked
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith, policy: workers}
            exp_annotations:
              summary: >-
                For an hour, the tuning rollout of NodePolicy workers has been blocked.
              description: >-
                `nodesmith rollout status` says what it waits for.

  - name: "NodesmithPolicyInvalid: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'nodesmith_policy_invalid{job="nodesmith", instance="a", policy="workers"}'
        values: 0x9 1x25 0x5
    alert_rule_test:
      - {eval_time: 24m, alertname: NodesmithPolicyInvalid}
      - {eval_time: 37m, alertname: NodesmithPolicyInvalid}
      - eval_time: 26m
        alertname: NodesmithPolicyInvalid
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith, policy: workers}
            exp_annotations:
              summary: >-
                NodePolicy workers is not valid.
              description: >-
                `kubectl describe nodepolicy workers` names the field.

  - name: "NodesmithNodeConflicts: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'nodesmith_conflicted_nodes{job="nodesmith", instance="a"}'
        values: 0x9 2x70 0x5
    alert_rule_test:
      - {eval_time: 69m, alertname: NodesmithNodeConflicts}
      - {eval_time: 82m, alertname: NodesmithNodeConflicts}
      - eval_time: 71m
        alertname: NodesmithNodeConflicts
        exp_alerts:
          - exp_labels: {severity: info, job: nodesmith}
            exp_annotations:
              summary: >-
                Nodes of which two areas ask what cannot both be had: 2.
              description: >-
                `kubectl get nodeconflicts` names both sides and the cure.

  - name: "NodesmithDown: one replica is enough"
    interval: 1m
    input_series:
      - series: 'up{job="nodesmith", instance="a"}'
        values: 0x50
      - series: 'up{job="nodesmith", instance="b"}'
        values: 1x29 0x20
    alert_rule_test:
      - {eval_time: 29m, alertname: NodesmithDown}
      - {eval_time: 44m, alertname: NodesmithDown}
      - eval_time: 46m
        alertname: NodesmithDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: >-
                nodesmith is down.
              description: >-
                No pod of the operator answers scrapes. Run `nodesmith doctor`. If that finds
                nothing, check that the scrape's job is named as in this rule.

  - name: "NonCompliant: fires after its wait, and ends with its cause"
    interval: 1m
    input_series:
      - series: 'compliance_operator_compliance_state{job="nodesmith", instance="a", name="cis"}'
        values: 0x9 1x10 0x5
    alert_rule_test:
      - {eval_time: 9m, alertname: NonCompliant}
      - {eval_time: 22m, alertname: NonCompliant}
      - eval_time: 11m
        alertname: NonCompliant
        exp_alerts:
          - exp_labels: {severity: warning, job: nodesmith, name: cis}
            exp_annotations:
              summary: >-
                ComplianceSuite cis is NON-COMPLIANT, INCONSISTENT or in ERROR.
              description: >-
                `nodesmith compliance report cis` lists the rules that fail, with their fixes.

  - name: "NonCompliant: the Compliance Operator's own series are not ours"
    interval: 1m
    input_series:
      - series: 'compliance_operator_compliance_state{job="metrics", name="cis"}'
        values: 1x10
    alert_rule_test:
      - {eval_time: 10m, alertname: NonCompliant}
