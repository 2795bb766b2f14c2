# Placements that only decide: each states what a replica needs, and selects no manifests.
apiVersion: placement.kcp.io/v1alpha1
kind: WorkloadPlacementList
items:
- metadata: {name: web, namespace: shop}
  spec:
    replicas: 48
    resourceRequirements: {requests: {cpu: 1, memory: 2Gi}}
    division: {mode: Even}
    constraints:
      maxClusters: 4
      spread: [{topologyKey: topology.kubernetes.io/region, minDomains: 3}]
- metadata: {name: payments, namespace: shop}
  spec:
    replicas: 6
    resourceRequirements: {requests: {cpu: 2, memory: 4Gi}}
    clusterSelector:
      matchExpressions: [{key: topology.kubernetes.io/region, operator: In, values: [eu-central, eu-west]}]
    constraints: {minClusters: 2}
- metadata: {name: ranker, namespace: ml}
  spec:
    replicas: 5
    resourceRequirements: {requests: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 1}}
- metadata: {name: training, namespace: ml}
  spec:
    replicas: 2
    resourceRequirements: {requests: {cpu: 8, memory: 64Gi, nvidia.com/gpu: 8}}
