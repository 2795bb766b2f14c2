apiVersion: placement.kcp.io/v1alpha1
kind: PlacementQuota
metadata: {name: shop}
spec:
  namespace: shop
  hard: {nvidia.com/gpu: "2"}
