# The name that was given to `berth join`.
target: ""

rbac:
  # Make the syncer's account and role. Turn it off where `berth join --cluster-kubeconfig` has made them.
  create: true

image:
  # Required. Build it from deploy/Containerfile. None is published.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  # The default is that of Kubernetes.
  pullPolicy: ""
imagePullSecrets: []

# More flags, such as --probe=paris=edge.example.com:443. `berth-syncer --help` lists them.
extraArgs: []

resources:
  requests:
    cpu: 50m
    memory: 128Mi

# /metrics is on the port named metrics, 8080.
podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "8080"
podLabels: {}
affinity: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
