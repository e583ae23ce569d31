{{- if .Values.applySchedules }}
{{- /* It reads perdure.yaml as the workers of queue perdure do, so it needs their variables. */}}
{{- $worker := .Values.workers.perdure | default dict }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-schedules
  labels: {{- include "perdure.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  activeDeadlineSeconds: 240
  template:
    metadata:
      labels: {{- include "perdure.labels" . | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "perdure.pod" (dict "root" . "worker" $worker "args" (list "schedule" "apply")) | nindent 6 }}
{{- end }}
