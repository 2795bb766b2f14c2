apiVersion: placement.kcp.io/v1alpha1
kind: PlacementPolicy
metadata: {name: headroom}
spec:
  rules:
    - name: busy
      effect: Forbid
      celExpression: target.utilization('cpu') > 0.8
      message: The last fifth is kept for bursts.
