apiVersion: placement.kcp.io/v1alpha1
kind: PlacementPriorityClass
metadata: {name: serving}
spec: {value: 1000}
---
apiVersion: placement.kcp.io/v1alpha1
kind: WorkloadPlacement
metadata: {name: model, namespace: shop}
spec:
  priorityClassName: serving
  replicas: 3
  resourceRequirements:
    requests: {cpu: "4", nvidia.com/gpu: "1"}
