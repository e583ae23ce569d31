{{- if .Values.prune.enabled }}
{{- $placement := pick (.Values.workers.perdure | default dict) "nodeSelector" "tolerations" }}
{{- $args := list "prune" "--older-than" (toString .Values.prune.olderThan) }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ .Release.Name }}-prune
  labels: {{- include "perdure.labels" . | nindent 4 }}
spec:
  schedule: {{ quote .Values.prune.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        metadata:
          labels: {{- include "perdure.labels" . | nindent 12 }}
        spec:
          restartPolicy: Never
          {{- include "perdure.pod" (dict "root" . "worker" $placement "args" $args) | nindent 10 }}
{{- end }}
