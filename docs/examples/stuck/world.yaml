# A placement that fits nowhere, for a different reason on each cluster.
apiVersion: workload.kcp.io/v1alpha1
kind: SyncTarget
metadata:
  name: ams
  labels: {env: prod}
status:
  availableResources: {cpu: "80", memory: 320Gi}
  nodeGroups: [{count: 10, free: {cpu: "8", memory: 32Gi}}]
---
apiVersion: workload.kcp.io/v1alpha1
kind: SyncTarget
metadata:
  name: fra
  labels: {env: prod}
status:
  availableResources: {cpu: "64", memory: 256Gi}
  allocatedResources: {cpu: "50", memory: 100Gi}
---
apiVersion: workload.kcp.io/v1alpha1
kind: SyncTarget
metadata:
  name: batch
  labels: {env: prod}
spec:
  taints: [{key: dedicated, value: batch, effect: NoSchedule}]
status:
  availableResources: {cpu: "128", memory: 512Gi}
---
apiVersion: workload.kcp.io/v1alpha1
kind: SyncTarget
metadata:
  name: lab
  labels: {env: dev}
status:
  availableResources: {cpu: "8", memory: 32Gi}
---
apiVersion: placement.kcp.io/v1alpha1
kind: WorkloadPlacement
metadata: {name: render}
spec:
  replicas: 2
  resourceRequirements:
    requests: {cpu: "12", memory: 16Gi}
  clusterSelector:
    matchLabels: {env: prod}
