apiVersion: placement.kcp.io/v1alpha1
kind: PlacementPolicy
metadata:
  name: residency
  annotations: {berth.dev/workspace: "root:bank"}
spec:
  rules:
    - name: eu-only
      celExpression: target.hasLabel('jurisdiction', 'eu')
      message: Customer data stays in the EU.
