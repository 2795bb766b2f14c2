# What runs now.
apiVersion: placement.kcp.io/v1alpha1
kind: PlacementDecisionList
items:
- metadata: {name: web, namespace: shop}
  spec:
    clusters:
    - {clusterName: fra-1, replicas: 12}
    - {clusterName: nyc-1, replicas: 12}
    - {clusterName: par-1, replicas: 12}
    - {clusterName: sin-1, replicas: 12}
- metadata: {name: payments, namespace: shop}
  spec:
    clusters:
    - {clusterName: dub-2, replicas: 6}
    - {clusterName: fra-2, replicas: 6}
