{{- $plan := include "nodesmith.plan" . | fromJson }}
{{- $hasTarget := and (has "machines" $plan.areas) (eq $plan.target "secret") }}
{{- if not $plan.areas }}
{{- fail "every area is off: set areas.NAME.enabled for at least one" }}
{{- end }}
{{- if and (has "tuning" $plan.areas) (dig "hosted" "enabled" false $plan.settings.tuning) }}
{{- fail "the chart lacks the permissions for settings.tuning.hosted: use `nodesmith install`" }}
{{- end }}
{{- if and .Values.targetSecret (not $hasTarget) }}
{{- fail "targetSecret is for machines, which is off" }}
{{- end }}
{{- if and $hasTarget (not .Values.targetSecret) }}
{{- fail "settings.machines.targetKubeconfig names a file that the operator's pod would not have: set targetSecret" }}
{{- end }}
{{- if $plan.settings.machines.targetTokenSecret }}
{{- fail "settings.machines.targetTokenSecret is for the token that `nodesmith install` makes: set targetSecret" }}
{{- end }}
{{- with (include "nodesmith.installedPlan" . | fromJson).targetSecret }}
{{- if and (has "machines" $plan.areas) (not $hasTarget) }}
{{- fail (printf "without targetSecret, now %q, the operator would look for its Nodes in the wrong cluster: set it again, or uninstall first" .) }}
{{- end }}
{{- end }}
{{- if and (gt (int .Values.replicaCount) 1) (not $plan.settings.leaderElection.enabled) }}
{{- fail "several replicas need settings.leaderElection.enabled, or all would act at once" }}
{{- end }}
{{- $record := dict "version" 1 "areas" $plan.areas "imageRelease" .Chart.AppVersion }}
{{- with .Values.targetSecret }}{{ $_ := set $record "targetSecret" . }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nodesmith.metadata" . | nindent 2 }}
data:
  settings.yaml: |
    {{- include "nodesmith.settings" . | nindent 4 }}
  installation.json: {{ toJson $record | quote }}
