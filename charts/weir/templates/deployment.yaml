apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "weir.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "weir.labels" . | nindent 4 }}
spec:
  # One holds the Lease and acts. The others are Ready too, so that a rollout can replace the leader.
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "weir.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "weir.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "weir.name" . }}
      {{- include "weir.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "weir.selector" . | nindent 14 }}
      containers:
        - name: operator
          {{- include "weir.operatorContainer" . | nindent 10 }}
          args:
            - --lease={{ include "weir.name" . }}
            - {{ print "--job-image=" (include "weir.image" .) | quote }}
            {{- with .Values.checkpoints.url }}
            - {{ print "--checkpoint-url=" . | quote }}
            {{- end }}
            {{- with .Values.clusterId }}
            - {{ print "--cluster-id=" . | quote }}
            {{- end }}
            {{- range .Values.namespaces | uniq }}
            - {{ print "--namespace=" . | quote }}
            {{- end }}
          env:
            - {name: RUST_LOG, value: {{ .Values.logLevel | quote }}}
            - {name: WEIR_POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: WEIR_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          {{- include "weir.probes" . | nindent 10 }}
