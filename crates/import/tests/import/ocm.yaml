# Every field that is known, as a hub would store it.
apiVersion: v1
kind: List
items:
- apiVersion: cluster.open-cluster-management.io/v1
  kind: ManagedCluster
  metadata:
    name: edge
    labels: {cluster.open-cluster-management.io/clusterset: default, site: store}
    uid: 90fe
  spec:
    hubAcceptsClient: true
    leaseDurationSeconds: 60
    managedClusterClientConfigs: [{url: "https://edge.example.com:6443", caBundle: AAAA}]
    taints: [{key: slow, value: link, effect: PreferNoSelect, timeAdded: "2026-01-01T00:00:00Z"}]
  status:
    allocatable: {cpu: 7500m, memory: 31Gi, pods: "250"}
    capacity: {core_worker: "8", cpu: "8", memory: 32Gi}
    clusterClaims:
    - {name: region.open-cluster-management.io, value: eu-west-1}
    - {name: consoleurl.example.com, value: "https://console.example.com/"}
    conditions:
    - {type: ManagedClusterJoined, status: "True", reason: Joined}
    - {type: ManagedClusterConditionAvailable, status: "True", reason: Available, lastTransitionTime: "2026-01-01T00:00:00Z"}
    managedNamespaces: [{name: tills, clusterSet: stores}]
    version: {kubernetes: v1.32.4}
- apiVersion: cluster.open-cluster-management.io/v1beta2
  kind: ManagedClusterSet
  metadata: {name: stores, uid: 11ab}
  spec:
    clusterSelector: {selectorType: LabelSelector, labelSelector: {matchLabels: {site: store}}}
    managedNamespaces: [{name: tills}]
  status: {conditions: [{type: ClusterSetEmpty, status: "False"}]}
- apiVersion: cluster.open-cluster-management.io/v1beta2
  kind: ManagedClusterSetBinding
  metadata: {name: stores, namespace: stores}
  spec: {clusterSet: stores}
- apiVersion: cluster.open-cluster-management.io/v1beta1
  kind: Placement
  metadata: {name: tills, namespace: stores, uid: 5d03}
  spec:
    clusterSets: [stores]
    decisionStrategy: {groupStrategy: {clustersPerDecisionGroup: 100%}}
    numberOfClusters: 2
    predicates:
    - requiredClusterSelector:
        celSelector: {celExpressions: ['managedCluster.metadata.labels["site"].startsWith("st")']}
        claimSelector: {matchExpressions: [{key: region.open-cluster-management.io, operator: In, values: [eu-west-1]}]}
        labelSelector: {matchExpressions: [{key: site, operator: Exists}]}
    prioritizerPolicy:
      configurations: [{scoreCoordinate: {type: BuiltIn, builtIn: Steady}, weight: 3}]
      mode: Additive
    scoreRateLimit: 1m
    sortBy: ClusterName
    spreadPolicy: {spreadConstraints: [{topologyKey: site, topologyKeyType: Label, maxSkew: 1}]}
    tolerations:
    - {key: gpu, operator: Equal, value: old, tolerationSeconds: 30}
    - {key: cluster.open-cluster-management.io/unreachable, operator: Exists}
  status: {numberOfSelectedClusters: 1}
