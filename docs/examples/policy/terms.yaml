apiVersion: placement.kcp.io/v1alpha1
kind: PlacementPolicy
metadata:
  name: terms
  annotations: {berth.dev/workspace: "root:cloud"}
spec:
  appliesTo: Targets
  rules:
    - name: cost-centre
      celExpression: placement.hasLabel('cost-centre')
      message: Label the placement with its cost-centre.
