# The operator's image, and that of every job which names none.
image:
  repository: localhost/weir
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# One leads, and the others stand by. Jobs run on while there is none.
replicas: 2

crds:
  # Updates the CRDs at each install and upgrade, with a Job that has a ClusterRole while it runs.
  upgrade: true

# For the chart's own pods only. A job takes its own from its service account or podTemplate.
imagePullSecrets: []

checkpoints:
  # For jobs that name none, such as s3://bucket/weir.
  url: ""

# The namespaces whose StreamJobs are run, and the only ones in which the operator has rights.
# Empty means all.
namespaces: []

# Marks checkpoint folders as this cluster's, so it must differ between clusters and never change.
# By default the UID of the kube-system namespace, which takes a ClusterRole to read.
clusterId: ""

# Lets jobs leave a node as soon as it is cordoned, and not only when their pods are evicted. It takes a
# ClusterRole to read nodes.
watchNodes: true

# docs/metrics.md describes these. The first two need the CRDs of the Prometheus Operator.
monitoring:
  # One for the operator, and one for the pods of the jobs in `namespaces`.
  podMonitors:
    enabled: false
    # Those that your Prometheus selects by, such as {release: kube-prometheus-stack}.
    labels: {}
    # By default, that of your Prometheus.
    interval: ""
  # A PrometheusRule with the alerts of monitoring/rules.yaml.
  rules:
    enabled: false
    labels: {}
  # A ConfigMap with monitoring/dashboard.json.
  grafanaDashboard:
    enabled: false
    # Those that Grafana's sidecar looks for.
    labels: {grafana_dashboard: "1"}

# A server, without authentication, for the dashboards of jobs that have ended or were deleted.
history:
  enabled: false
  # The archives below this URL are shown. By default, checkpoints.url.
  url: ""
  # As on a container, for the store's settings. The server only lists and reads.
  env: []
  envFrom: []
  # One that exists, for a store that goes by workload identity. The pod gets no API token.
  serviceAccountName: ""
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 512Mi}

# A filter in the syntax of RUST_LOG.
logLevel: info

# The operator's.
resources:
  requests: {cpu: 20m, memory: 32Mi}
  limits: {memory: 256Mi}

# These hold for all the chart's own pods.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
