{{- if not .Values.workers.perdure }}
{{- fail "keep workers.perdure: every run starts on that task queue" }}
{{- end }}
{{- range $queue, $worker := .Values.workers }}
{{- $worker = $worker | default dict }}
{{- $component := print "worker-" (regexReplaceAll "[^a-z0-9]+" (lower $queue) "-") | trimSuffix "-" }}
{{- $args := list "worker" "--task-queue" $queue "--log-format" "json" "--listen" "0.0.0.0:9464" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $component }}
  labels: {{- include "perdure.labels" $ | nindent 4 }}
spec:
  replicas: {{ dig "replicas" 1 $worker }}
  selector:
    matchLabels: {{- include "perdure.labels" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
  template:
    metadata:
      labels: {{- include "perdure.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $component }}
        {{- with $worker.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec: {{- include "perdure.pod" (dict "root" $ "worker" $worker "args" $args) | nindent 6 }}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            periodSeconds: 15
          {{- /* Not /healthz: restarting a worker does not end an outage of the store or of Temporal. */}}
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
{{- end }}
