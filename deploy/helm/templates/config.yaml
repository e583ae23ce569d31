{{- if eq (empty .Values.config) (empty .Values.existingConfigMap) }}
{{- fail "set either config or existingConfigMap" }}
{{- end }}
{{- if and .Values.scenarios .Values.existingScenariosConfigMap }}
{{- fail "set scenarios or existingScenariosConfigMap, not both" }}
{{- end }}
{{- if .Values.config }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-config
  labels: {{- include "perdure.labels" . | nindent 4 }}
data:
  perdure.yaml: | {{- toYaml .Values.config | nindent 4 }}
{{- end }}
{{- if not .Values.existingScenariosConfigMap }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-scenarios
  labels: {{- include "perdure.labels" . | nindent 4 }}
data: {{- toYaml .Values.scenarios | nindent 2 }}
{{- end }}
