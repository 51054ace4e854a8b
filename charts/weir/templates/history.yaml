{{- define "weir.historySelector" -}}
app.kubernetes.io/name: weir-history
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "weir.historyMetadata" -}}
name: {{ .Release.Name }}-history
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "weir.historySelector" . | nindent 2 }}
  {{- include "weir.origin" . | nindent 2 }}
{{- end }}

{{- if .Values.history.enabled }}
{{- $history := .Values.history }}
{{- $url := $history.url | default .Values.checkpoints.url }}
{{- if not $url }}
{{- fail "history.enabled needs a URL to read archives from; set history.url or checkpoints.url" }}
{{- else if hasPrefix "file://" $url }}
{{- fail "the history server mounts no volume, so it cannot read a file:// URL; set history.url to an object store" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "weir.historyMetadata" . | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "weir.historySelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "weir.historySelector" . | nindent 8 }}
    spec:
      {{- with $history.serviceAccountName }}
      serviceAccountName: {{ . | quote }}
      {{- end }}
      automountServiceAccountToken: false
      {{- include "weir.pod" . | nindent 6 }}
      containers:
        - name: history
          {{- include "weir.container" . | nindent 10 }}
          command: [weir, history, {{ $url | quote }}, --listen, "0.0.0.0:8081"]
          {{- pick $history "env" "envFrom" "resources" | toYaml | nindent 10 }}
          {{- include "weir.probes" . | nindent 10 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "weir.historyMetadata" . | nindent 2 }}
spec:
  selector: {{- include "weir.historySelector" . | nindent 4 }}
  ports:
    - {name: http, port: 8081, targetPort: http}
{{- end }}
