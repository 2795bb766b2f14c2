# Every field that is known, as a hub would store it.
apiVersion: v1
kind: List
metadata: {resourceVersion: ""}
items:
- apiVersion: cluster.karmada.io/v1alpha1
  kind: Cluster
  metadata:
    name: fra
    annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}", owner: platform}
    creationTimestamp: "2026-01-01T00:00:00Z"
    finalizers: [karmada.io/cluster-controller]
    generation: 3
    labels: {env: prod}
    resourceVersion: "81"
    uid: 0b7e
  spec:
    apiEndpoint: https://fra.example.com:6443
    id: 51c2
    impersonatorSecretRef: {name: fra-impersonator, namespace: karmada-cluster}
    insecureSkipTLSVerification: true
    provider: own
    proxyHeader: {X-Site: fra}
    proxyURL: http://proxy.example.com
    region: eu
    resourceModels: [{grade: 0, ranges: [{name: cpu, min: "0", max: "1"}]}]
    secretRef: {name: fra, namespace: karmada-cluster}
    syncMode: Push
    taints: [{key: spot, value: "yes", effect: NoExecute, timeAdded: "2026-01-01T00:00:00Z"}]
    zones: [eu-a, eu-b]
  status:
    apiEnablements:
    - {groupVersion: apps/v1, resources: [{kind: StatefulSet, name: statefulsets}]}
    - {groupVersion: batch/v1, resources: [{kind: Job, name: jobs}]}
    conditions:
    - {type: Ready, status: "True", reason: ClusterReady, message: up, lastTransitionTime: "2026-01-01T00:00:00Z"}
    - {type: CompleteAPIEnablements, status: "True", reason: Complete}
    kubernetesVersion: v1.33.1
    nodeSummary: {readyNum: 3, totalNum: 3}
    remedyActions: [TrafficControl]
    resourceSummary:
      allocatable: {cpu: "48", ephemeral-storage: "190963826897", hugepages-2Mi: "0", memory: 197803640Ki, pods: "330"}
      allocatableModelings: [{count: 3, grade: 0}]
      allocated: {cpu: 950m, pods: "11"}
      allocating: {cpu: "1"}
- apiVersion: policy.karmada.io/v1alpha1
  kind: PropagationPolicy
  metadata: {name: db, namespace: shop, uid: 77aa, creationTimestamp: null}
  spec:
    activationPreference: Lazy
    association: true
    conflictResolution: Abort
    dependentOverrides: [images]
    failover:
      application: {decisionConditions: {tolerationSeconds: 300}, purgeMode: Gracefully}
      cluster: {purgeMode: Directly}
    placement:
      clusterAffinities:
      - affinityName: first
        exclude: [lab]
        fieldSelector: {matchExpressions: [{key: region, operator: In, values: [eu]}]}
        labelSelector: {matchLabels: {env: prod}}
        overflowAffinities: [{affinityName: burst, clusterNames: [cloud]}]
      clusterTolerations:
      - {key: spot, operator: Equal, value: "yes", effect: NoExecute}
      - {key: cluster.karmada.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
      replicaScheduling:
        replicaDivisionPreference: Weighted
        replicaSchedulingType: Divided
        weightPreference: {dynamicWeight: AvailableReplicas}
      spreadConstraints:
      - {spreadByField: cluster, minGroups: 1, maxGroups: 3}
      - {spreadByLabel: env, minGroups: 1, maxGroups: 2}
      workloadAffinity: {affinity: {groupByLabelKey: app}}
    preemption: Never
    preserveResourcesOnDeletion: true
    priority: 0
    propagateDeps: true
    resourceSelectors:
    - {apiVersion: apps/v1, kind: StatefulSet, name: db, namespace: shop}
    - {apiVersion: batch/v1, kind: Job, labelSelector: {matchLabels: {app: db}}}
    schedulePriority: {priorityClassName: gold, priorityClassSource: KubePriorityClass}
    schedulerName: default-scheduler
    suspension: {dispatching: true, dispatchingOnClusters: {clusterNames: [lab]}}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: gold}, value: 1000}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db, namespace: shop, labels: {app: db}}
  spec:
    replicas: 4
    template: {spec: {containers: [{name: db}]}}
    volumeClaimTemplates: [{metadata: {name: data}}]
- apiVersion: batch/v1
  kind: Job
  metadata: {name: load, namespace: shop, labels: {app: db}}
  spec: {parallelism: 2, template: {spec: {containers: [{name: load}]}}}
