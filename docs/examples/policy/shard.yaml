apiVersion: placement.kcp.io/v1alpha1
kind: PlacementPolicy
metadata: {name: locality}
spec:
  rules:
    - name: same-shard
      effect: Prefer
      weight: 100
      celExpression: shard == placementShard
