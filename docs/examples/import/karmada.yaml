apiVersion: v1
kind: List
items:
- apiVersion: cluster.karmada.io/v1alpha1
  kind: Cluster
  metadata:
    name: fra-1
    labels: {env: prod}
  spec: {syncMode: Pull, region: eu-central, zones: [eu-central-a]}
  status:
    conditions:
    - {type: Ready, status: "True", reason: ClusterReady, lastTransitionTime: "2026-01-01T00:00:00Z"}
    resourceSummary:
      allocatable: {cpu: "32", memory: 128Gi, pods: "440"}
      allocated: {cpu: 9500m, memory: 30Gi, pods: "61"}
- apiVersion: cluster.karmada.io/v1alpha1
  kind: Cluster
  metadata:
    name: dub-1
    labels: {env: prod}
  spec: {syncMode: Pull, region: eu-west, zones: [eu-west-a]}
  status:
    conditions:
    - {type: Ready, status: "True", reason: ClusterReady, lastTransitionTime: "2026-01-01T00:00:00Z"}
    resourceSummary:
      allocatable: {cpu: "24", memory: 96Gi, pods: "330"}
      allocated: {cpu: "5", memory: 14Gi, pods: "38"}
- apiVersion: policy.karmada.io/v1alpha1
  kind: PropagationPolicy
  metadata: {name: web, namespace: shop}
  spec:
    resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment, name: web}
    placement:
      clusterAffinity:
        labelSelector:
          matchLabels: {env: prod}
      replicaScheduling:
        replicaSchedulingType: Divided
        weightPreference:
          staticWeightList:
          - {weight: 1, targetCluster: {clusterNames: [dub-1]}}
          - {weight: 2, targetCluster: {clusterNames: [fra-1]}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: shop}
  spec:
    replicas: 9
    selector:
      matchLabels: {app: web}
    template:
      metadata:
        labels: {app: web}
      spec:
        containers:
        - name: web
          image: example.com/web:1.4
          resources:
            requests: {cpu: 500m, memory: 1Gi}
