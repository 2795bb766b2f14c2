apiVersion: workload.kcp.io/v1alpha1
kind: SyncTarget
metadata: {name: general}
spec:
  allowClusterScoped: [root]
status:
  availableResources: {cpu: "24", memory: 96Gi, pods: "330"}
  nodeGroups:
    - {count: 3, free: {cpu: "8", memory: 32Gi, pods: "110"}, labels: {kubernetes.io/os: linux}}
---
apiVersion: workload.kcp.io/v1alpha1
kind: SyncTarget
metadata: {name: gpu}
status:
  availableResources: {cpu: "32", memory: 128Gi, ephemeral-storage: 500Gi, nvidia.com/gpu: "4"}
  allocatedResources: {cpu: "16", memory: 64Gi}
---
apiVersion: placement.kcp.io/v1alpha1
kind: WorkloadPlacement
metadata: {name: application}
spec:
  workloadSelector: {}
  clusterScopedSelector: {}
