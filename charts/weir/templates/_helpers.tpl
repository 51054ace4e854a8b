{{- define "weir.name" -}}
{{ .Release.Name }}-operator
{{- end }}

{{/* Objects outside the release's namespace must not collide with another release's. */}}
{{- define "weir.globalName" -}}
{{ include "weir.name" . }}-{{ .Release.Namespace }}
{{- end }}

{{- define "weir.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "weir.selector" -}}
app.kubernetes.io/name: weir-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "weir.labels" -}}
{{ include "weir.selector" . }}
{{ include "weir.origin" . }}
{{- end }}

{{- define "weir.origin" -}}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* What all the chart's pods have in common. */}}
{{- define "weir.pod" -}}
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with index $.Values $field }}
{{ toYaml (dict $field .) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "weir.container" -}}
image: {{ include "weir.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "weir.operatorContainer" -}}
{{ include "weir.container" . }}
command: [weir-operator]
resources: {{- toYaml .Values.resources | nindent 2 }}
{{- end }}

{{- define "weir.probes" -}}
ports:
  - {name: http, containerPort: 8081}
readinessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 3
livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 5
  failureThreshold: 6
{{- end }}

{{/* A role and its binding to the operator: in one namespace or, given none, in the whole cluster. */}}
{{- define "weir.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- range $object := list $kind (print $kind "Binding") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $object }}
metadata:
  name: {{ $.name }}
  {{- with $.namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "weir.labels" $.root | nindent 4 }}
{{- if eq $object $kind }}
rules: {{- include $.rules $.root | nindent 2 }}
{{- else }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "weir.name" $.root }}, namespace: {{ $.root.Release.Namespace | quote }}}
{{- end }}
{{- end }}
{{- end }}
