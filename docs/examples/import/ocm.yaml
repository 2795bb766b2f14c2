apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: edge-1
  labels: {cluster.open-cluster-management.io/clusterset: edge}
spec: {hubAcceptsClient: true}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
  clusterClaims:
  - {name: platform.open-cluster-management.io, value: BareMetal}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: edge-2
  labels: {cluster.open-cluster-management.io/clusterset: edge}
spec: {hubAcceptsClient: true}
status:
  allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
  clusterClaims:
  - {name: platform.open-cluster-management.io, value: AWS}
---
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSet
metadata: {name: edge}
---
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSetBinding
metadata: {name: edge, namespace: stores}
spec: {clusterSet: edge}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata: {name: tills, namespace: stores}
spec:
  predicates:
  - requiredClusterSelector:
      claimSelector:
        matchExpressions:
        - {key: platform.open-cluster-management.io, operator: In, values: [BareMetal]}
