# The clusters of the task pages. availableResources is what the nodes can allocate, and
# allocatedResources is what other pods already request.
apiVersion: workload.kcp.io/v1alpha1
kind: SyncTarget
metadata:
  name: fra-1
  labels: {env: prod, topology.kubernetes.io/region: eu-central}
status:
  availableResources: {cpu: 32, memory: 128Gi}
  allocatedResources: {cpu: 4, memory: 16Gi}
---
apiVersion: workload.kcp.io/v1alpha1
kind: SyncTarget
metadata:
  name: fra-2
  labels: {env: prod, topology.kubernetes.io/region: eu-central}
status:
  availableResources: {cpu: 16, memory: 64Gi}
  allocatedResources: {cpu: 4, memory: 16Gi}
---
apiVersion: workload.kcp.io/v1alpha1
kind: SyncTarget
metadata:
  name: dub-1
  labels: {env: prod, topology.kubernetes.io/region: eu-west}
status:
  availableResources: {cpu: 16, memory: 64Gi}
  allocatedResources: {cpu: 8, memory: 32Gi}
---
apiVersion: workload.kcp.io/v1alpha1
kind: SyncTarget
metadata:
  name: iad-1
  labels: {env: prod, topology.kubernetes.io/region: us-east}
status:
  availableResources: {cpu: 64, memory: 256Gi}
  allocatedResources: {cpu: 40, memory: 160Gi}
---
apiVersion: workload.kcp.io/v1alpha1
kind: SyncTarget
metadata:
  name: lab-1
  labels: {env: dev, topology.kubernetes.io/region: eu-west}
spec:
  taints: [{key: dedicated, value: lab, effect: NoSchedule}]
status:
  availableResources: {cpu: 8, memory: 32Gi}
  allocatedResources: {cpu: 0, memory: 0Gi}
