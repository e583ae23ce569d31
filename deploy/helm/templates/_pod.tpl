{{- define "perdure.labels" -}}
app.kubernetes.io/name: perdure
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* A pod's spec. It ends inside the container, so that a caller can append ports and probes. */}}
{{- define "perdure.pod" -}}
{{- $values := .root.Values }}
{{- $release := .root.Release.Name }}
{{- $fileSecrets := concat $values.fileSecrets (.worker.fileSecrets | default list) | uniq -}}
automountServiceAccountToken: false
{{- /* A Service named temporal or perdure would add variables with the prefixes that Perdure reads. */}}
enableServiceLinks: false
terminationGracePeriodSeconds: {{ $values.terminationGracePeriodSeconds }}
{{- with $values.serviceAccountName }}
serviceAccountName: {{ quote . }}
{{- end }}
{{- with $values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- with .worker.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with .worker.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
volumes:
  - name: config
    configMap:
      name: {{ $values.existingConfigMap | default (print $release "-config") | quote }}
  - name: scenarios
    configMap:
      name: {{ $values.existingScenariosConfigMap | default (print $release "-scenarios") | quote }}
  - name: tmp
    emptyDir: {sizeLimit: 256Mi}
  {{- range $index, $name := $fileSecrets }}
  - name: secret-{{ $index }}
    secret:
      secretName: {{ quote $name }}
      defaultMode: 288 {{- /* 0440, in decimal because YAML versions disagree about octal */}}
  {{- end }}
containers:
  - name: perdure
    image: {{ required "set image to your build of deploy/Dockerfile" $values.image | quote }}
    args: {{ toJson .args }}
    env:
      - name: TEMPORAL_ADDRESS
        value: {{ required "set temporal.address to HOST:PORT" $values.temporal.address | quote }}
      - name: TEMPORAL_NAMESPACE
        value: {{ quote $values.temporal.namespace }}
      - name: PERDURE_DATABASE_URL
        valueFrom:
          secretKeyRef:
            name: {{ required "set database.secret to the Secret that holds the URL" $values.database.secret | quote }}
            key: {{ quote $values.database.key }}
      {{- range $name, $value := mergeOverwrite (dict) $values.env (.worker.env | default dict) }}
      - name: {{ quote $name }}
        value: {{ quote $value }}
      {{- end }}
    {{- with concat $values.envSecrets (.worker.envSecrets | default list) }}
    envFrom:
      {{- range . }}
      - secretRef: {name: {{ quote . }}}
      {{- end }}
    {{- end }}
    {{- /* No subPath: such a mount never sees an edit to its ConfigMap. */}}
    volumeMounts:
      - {name: config, mountPath: /etc/perdure, readOnly: true}
      - {name: scenarios, mountPath: /etc/perdure/scenarios, readOnly: true}
      - {name: tmp, mountPath: /tmp}
      {{- range $index, $name := $fileSecrets }}
      - {name: secret-{{ $index }}, mountPath: /secrets/{{ $name }}, readOnly: true}
      {{- end }}
    resources: {{ toJson $values.resources }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
{{- end }}
