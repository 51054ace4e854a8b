{{- /*
Helm installs crds/ once, and then neither updates nor deletes it. As templates, the CRDs would belong to
one release, and no second one could be installed. So they stay there, and this hook updates them.
*/}}
{{- define "weir.hook" -}}
helm.sh/hook: pre-install,pre-upgrade
helm.sh/hook-weight: {{ . | quote }}
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- if .Values.crds.upgrade }}
{{- $name := print .Release.Name "-crds" }}
{{- $globalName := print (include "weir.globalName" .) "-crds" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{- include "weir.hook" -2 | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $globalName }}
  annotations: {{- include "weir.hook" -2 | nindent 4 }}
rules:
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [streamjobs.weir.dev, savepoints.weir.dev]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $globalName }}
  annotations: {{- include "weir.hook" -1 | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $globalName }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{- include "weir.hook" 0 | nindent 4 }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 280
  # For a run that failed, and for `helm template | kubectl apply`.
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels:
        app.kubernetes.io/name: weir-crds
        app.kubernetes.io/instance: {{ .Release.Name | quote }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      {{- include "weir.pod" . | nindent 6 }}
      containers:
        - name: upgrade
          {{- include "weir.operatorContainer" . | nindent 10 }}
          args: [--upgrade-crds]
{{- end }}
