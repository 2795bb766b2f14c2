hub:
  # A Secret with the key `kubeconfig`, for a hub that is kcp or another cluster. The chart then
  # installs no CRDs, and only the right to renew the token in that Secret. Without it, the hub is this cluster.
  kubeconfigSecret: ""
  # Install what `berth init` does. Turn it off where `berth init` has been run.
  init: true

# One leads, and the others stand by.
replicas: 2

image:
  # Required. Build it from deploy/Containerfile. None is published.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  # The default is that of Kubernetes.
  pullPolicy: ""
imagePullSecrets: []

# The namespaces in which any placement may publish its decision, such as that of Argo CD.
publishNamespaces: []
# The namespaces whose ClusterProfiles become targets. On kcp, each is WORKSPACE/NAMESPACE.
clusterProfiles: []

# More flags, such as --root=root:fleet. `berth-controller --help` lists them.
extraArgs: []

resources:
  requests:
    cpu: 100m
    memory: 320Mi

# /metrics is on the port named metrics, 8080.
podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "8080"
podLabels: {}
# It replaces the default, which keeps the pods apart by node and zone.
affinity: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
