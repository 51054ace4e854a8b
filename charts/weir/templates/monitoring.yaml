{{/* Takes the root, the end of the name, and the object's values. */}}
{{- define "weir.monitoringMetadata" -}}
{{- $root := index . 0 -}}
name: {{ $root.Release.Name }}-{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{- merge (dict) (index . 2).labels (include "weir.labels" $root | fromYaml) | toYaml | nindent 2 }}
{{- end }}

{{- with .Values.monitoring.podMonitors }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "weir.monitoringMetadata" (list $ "operator" .) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "weir.selector" $ | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      # A StreamJob's samples keep its namespace, and do not get the operator's.
      honorLabels: true
      {{- with .interval }}
      interval: {{ . }}
      {{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "weir.monitoringMetadata" (list $ "jobs" .) | nindent 2 }}
spec:
  {{- with $.Values.namespaces }}
  namespaceSelector: {matchNames: {{ uniq . | toJson }}}
  {{- else }}
  namespaceSelector: {any: true}
  {{- end }}
  selector:
    matchExpressions:
      - {key: weir.dev/role, operator: In, values: [jobmanager, taskmanager]}
  podMetricsEndpoints:
    - port: http
      {{- with .interval }}
      interval: {{ . }}
      {{- end }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.rules }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "weir.monitoringMetadata" (list $ "alerts" .) | nindent 2 }}
spec: {{- $.Files.Get "monitoring/rules.yaml" | nindent 2 }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.grafanaDashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "weir.monitoringMetadata" (list $ "dashboard" .) | nindent 2 }}
data:
  weir.json: | {{- $.Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
