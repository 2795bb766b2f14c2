# One cluster with eight GPUs, all of which a sweep is using.
apiVersion: workload.kcp.io/v1alpha1
kind: SyncTarget
metadata: {name: gpu-1}
status:
  availableResources: {cpu: "64", memory: 512Gi, nvidia.com/gpu: "8"}
---
apiVersion: placement.kcp.io/v1alpha1
kind: WorkloadPlacement
metadata: {name: sweep, namespace: research}
spec:
  replicas: 8
  resourceRequirements:
    requests: {cpu: "4", nvidia.com/gpu: "1"}
  division: {mode: Pack}
---
apiVersion: placement.kcp.io/v1alpha1
kind: PlacementDecision
metadata: {name: sweep, namespace: research}
spec:
  clusters: [{clusterName: gpu-1, replicas: 8}]
