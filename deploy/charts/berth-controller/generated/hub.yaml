# Generated from berth's code. Do not edit it: CONTRIBUTING.md says how to rewrite it.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: synctargets.workload.kcp.io
spec:
  group: workload.kcp.io
  names:
    categories:
    - berth
    kind: SyncTarget
    listKind: SyncTargetList
    plural: synctargets
    shortNames:
    - st
    singular: synctarget
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      priority: 0
      type: string
    - jsonPath: .spec.unschedulable
      name: Cordoned
      priority: 0
      type: boolean
    - jsonPath: .spec.draining
      name: Draining
      priority: 0
      type: boolean
    - jsonPath: .status.kubernetesVersion
      name: Version
      priority: 0
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One physical cluster that workloads can be placed on.
        properties:
          apiVersion:
            description: The group and the version of this object's schema.
            type: string
          kind:
            description: The kind of this object.
            type: string
          metadata:
            type: object
          spec:
            description: What is asked for, or in a decision what was decided.
            properties:
              allowClusterScoped:
                description: Who may place cluster-scoped objects here. Each entry is `workspace` or `workspace/namespace`. The default is nobody.
                items:
                  pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*(/[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$
                  type: string
                type: array
              cells:
                description: Pools of capacity that the owner offers. Their sum caps what berth reserves. A resource that no cell names is offered in full.
                items:
                  description: A pool of capacity that the owner offers.
                  properties:
                    capacity:
                      additionalProperties:
                        maxItems: 0
                        maxProperties: 0
                        minItems: 1
                        minProperties: 1
                        minimum: 0
                        not:
                          enum:
                          - true
                          - false
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                        x-kubernetes-preserve-unknown-fields: true
                      description: The resources in the pool.
                      type: object
                    name:
                      description: The name of the pool.
                      type: string
                  type: object
                type: array
              clusterProfile:
                description: The ClusterProfile of the same cluster, to which published decisions refer.
                nullable: true
                properties:
                  name:
                    description: Its name.
                    minLength: 1
                    type: string
                  namespace:
                    description: Its namespace.
                    maxLength: 63
                    pattern: ^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)$
                    type: string
                required:
                - name
                - namespace
                type: object
              draining:
                description: Moves away everything that can move.
                type: boolean
              namespaces:
                description: Whether a tenant's namespace gets a unique name on the cluster (Isolated, the default on kcp) or keeps its name (Same, the default otherwise). Tenants in `allowClusterScoped` and running shares keep their names.
                enum:
                - Isolated
                - Same
                nullable: true
                type: string
              noSyncer:
                description: No syncer runs there, so it takes only placements that select no manifests.
                type: boolean
              podSecurity:
                description: The Pod Security level that tenants' pods must meet. The default is baseline.
                enum:
                - privileged
                - baseline
                - restricted
                nullable: true
                type: string
              sharedNamespaces:
                description: "Existing namespaces that tenants may use. Under `namespaces: Same` the default is `[default]`."
                items:
                  maxLength: 63
                  pattern: ^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)$
                  type: string
                nullable: true
                type: array
              taints:
                description: Keeps away the placements that do not tolerate them.
                items:
                  description: The node this Taint is attached to has the "effect" on any pod that does not tolerate the Taint.
                  properties:
                    effect:
                      description: Required. The effect of the taint on pods that do not tolerate the taint. Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: Required. The taint key to be applied to a node.
                      maxLength: 317
                      pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                      type: string
                    timeAdded:
                      description: TimeAdded represents the time at which the taint was added. It is only written for NoExecute taints.
                      format: date-time
                      type: string
                    value:
                      description: The taint value corresponding to the taint key.
                      maxLength: 63
                      pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                type: array
              unschedulable:
                description: "Cordons the cluster: what runs stays, and no placement is added. Under Duplicate, an existing share still follows `replicas`."
                type: boolean
            type: object
          status:
            default:
              observedGeneration: -1
            description: What berth observed.
            properties:
              accepted:
                description: The labels and taints that apply to running shares. An edit is copied here once edits have stopped.
                nullable: true
                properties:
                  at:
                    description: When they were accepted.
                    format: date-time
                    nullable: true
                    type: string
                  evictedAt:
                    description: When an accepted edit last drove shares off this cluster without being acknowledged.
                    format: date-time
                    nullable: true
                    type: string
                  labels:
                    additionalProperties:
                      type: string
                    description: The labels.
                    type: object
                  taints:
                    description: The taints.
                    items:
                      description: The node this Taint is attached to has the "effect" on any pod that does not tolerate the Taint.
                      properties:
                        effect:
                          description: Required. The effect of the taint on pods that do not tolerate the taint. Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                        key:
                          description: Required. The taint key to be applied to a node.
                          type: string
                        timeAdded:
                          description: TimeAdded represents the time at which the taint was added. It is only written for NoExecute taints.
                          format: date-time
                          type: string
                        value:
                          description: The taint value corresponding to the taint key.
                          type: string
                      required:
                      - effect
                      - key
                      type: object
                    type: array
                type: object
              allocatedResources:
                additionalProperties:
                  maxItems: 0
                  maxProperties: 0
                  minItems: 1
                  minProperties: 1
                  minimum: 0
                  not:
                    enum:
                    - true
                    - false
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-preserve-unknown-fields: true
                description: What the unfinished pods on those nodes request.
                type: object
              apis:
                description: The kinds that it serves. With none listed, it is taken to serve all.
                items:
                  description: A kind that a cluster serves.
                  properties:
                    group:
                      description: The API group, which is empty for the core group.
                      type: string
                    kind:
                      description: The kind.
                      type: string
                    resource:
                      description: The plural name in URLs.
                      type: string
                    versions:
                      description: The versions that are served.
                      items:
                        type: string
                      type: array
                  required:
                  - kind
                  - versions
                  type: object
                type: array
              availableResources:
                additionalProperties:
                  maxItems: 0
                  maxProperties: 0
                  minItems: 1
                  minProperties: 1
                  minimum: 0
                  not:
                    enum:
                    - true
                    - false
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-preserve-unknown-fields: true
                description: What its ready, schedulable nodes can allocate. The default is the sum of the cells. An unlisted resource is 0, except `pods`, which is then unlimited.
                nullable: true
                type: object
              checkpoint:
                description: Rises when the syncer has changed a share. A hub that loses the latest value has been restored from a backup.
                format: int64
                type: integer
              conditions:
                description: Ready, whose transition time starts the wait for failover, and Held.
                items:
                  description: One aspect of an object's state, with Kubernetes' meaning.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. If it is missing, that was long ago.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the object that this describes.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: Why, as one CamelCase word.
                      type: string
                    status:
                      description: True, False or Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, such as Ready.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              kubernetesVersion:
                description: The version of its API server.
                nullable: true
                type: string
              latencies:
                additionalProperties:
                  format: double
                  minimum: 0
                  type: number
                description: Round-trip times to named locations, in milliseconds. A syncer reports the shortest TCP handshake of the last 15 minutes, when that differs by more than 5 ms and a fifth.
                type: object
              managedResources:
                additionalProperties:
                  maxItems: 0
                  maxProperties: 0
                  minItems: 1
                  minProperties: 1
                  minimum: 0
                  not:
                    enum:
                    - true
                    - false
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-preserve-unknown-fields: true
                description: The part of `allocatedResources` that berth placed, up to what each share reserves. Requests beyond that, such as an injected sidecar's, count as other pods.
                type: object
              nodeGroups:
                description: Its nodes, in at most 32 groups of similar ones. A merged group has the most that any node has free, and the taints that all have. Without this, node fit is not checked.
                items:
                  description: Nodes that are alike.
                  properties:
                    count:
                      description: How many there are.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    free:
                      additionalProperties:
                        maxItems: 0
                        maxProperties: 0
                        minItems: 1
                        minProperties: 1
                        minimum: 0
                        not:
                          enum:
                          - true
                          - false
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                        x-kubernetes-preserve-unknown-fields: true
                      description: What is free on each, leaving out berth's own pods.
                      type: object
                    labels:
                      additionalProperties:
                        type: string
                      description: The labels of each.
                      type: object
                    mixedLabels:
                      description: The keys of the labels in which they differ, such as the hostname. A pod that selects on one is taken to find its node.
                      items:
                        type: string
                      type: array
                    taints:
                      description: The taints of each.
                      items:
                        description: The node this Taint is attached to has the "effect" on any pod that does not tolerate the Taint.
                        properties:
                          effect:
                            description: Required. The effect of the taint on pods that do not tolerate the taint. Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                            enum:
                            - NoSchedule
                            - PreferNoSchedule
                            - NoExecute
                            type: string
                          key:
                            description: Required. The taint key to be applied to a node.
                            type: string
                          timeAdded:
                            description: TimeAdded represents the time at which the taint was added. It is only written for NoExecute taints.
                            format: date-time
                            type: string
                          value:
                            description: The taint value corresponding to the taint key.
                            type: string
                        required:
                        - effect
                        - key
                        type: object
                      type: array
                  required:
                  - count
                  type: object
                type: array
              nodes:
                description: How many nodes it has, and how many of them are Ready. With none Ready, the cluster is NotReady.
                nullable: true
                properties:
                  ready:
                    description: Those whose Ready condition is True, cordoned or not.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  total:
                    description: All of them.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                type: object
              observedClaim:
                description: "The claim of the first TargetAllocation as of which `unmatchedShares` is complete: its uid and its term."
                nullable: true
                type: string
              observedGeneration:
                description: The generation that the controller has seen.
                format: int64
                nullable: true
                type: integer
              orphanedResources:
                additionalProperties:
                  maxItems: 0
                  maxProperties: 0
                  minItems: 1
                  minProperties: 1
                  minimum: 0
                  not:
                    enum:
                    - true
                    - false
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-preserve-unknown-fields: true
                description: What is taken by shares whose placements and decisions the hub has lost. The controller writes it.
                type: object
              phase:
                description: Whether a cluster can be reached. The default is Ready in a file, and Pending on a hub. The controller sets it from heartbeats or a ClusterProfile, and leaves it alone if there has never been a syncer.
                enum:
                - Pending
                - Ready
                - NotReady
                nullable: true
                type: string
              previousUids:
                description: The uids of earlier SyncTargets of this name that stood for this same cluster.
                items:
                  type: string
                type: array
              restoreDetected:
                description: When the syncer found the hub to be older than what it has applied. While this is set, it changes no share.
                nullable: true
                type: string
              unmatchedShares:
                description: The shares that run with no allocation and, while `restoreDetected` is set, all that differ from theirs.
                items:
                  description: A share that runs with no allocation or, on a restored hub, otherwise than its allocation says.
                  properties:
                    absent:
                      description: Whether it is the hub's share instead, of which the cluster runs nothing.
                      type: boolean
                    share:
                      description: The share as the syncer last accepted it. The placement's name is empty if the cluster has not recorded that.
                      properties:
                        addedAt:
                          description: When it was first allocated.
                          format: date-time
                          nullable: true
                          type: string
                        clusterScoped:
                          description: Whether the manifests may hold cluster-scoped objects.
                          type: boolean
                        clusterUid:
                          description: The cluster's uid. A syncer of a later cluster of the same name leaves this share alone.
                          nullable: true
                          type: string
                        completions:
                          description: This share's part of the completions of a divided Job. If it rises, only the difference is run.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          nullable: true
                          type: integer
                        content:
                          description: Where the manifests are stored.
                          nullable: true
                          properties:
                            digest:
                              description: A digest of them, salted so that only those who are told can know it.
                              type: string
                            furtherParts:
                              description: How many Secrets follow the first that holds them.
                              format: int32
                              maximum: 255
                              minimum: 0
                              type: integer
                          required:
                          - digest
                          type: object
                        definitionUid:
                          description: The uid of the WorkloadPlacement CRD. If that has changed, the placement went with its CRD, and was not deleted.
                          nullable: true
                          type: string
                        deleteData:
                          description: Whether volume claims and CRDs are deleted when they leave the manifests, or with this withdrawal.
                          type: boolean
                        deletionPolicy:
                          description: The placement's deletion policy, kept here for when the placement is gone.
                          enum:
                          - Delete
                          - Orphan
                          type: string
                        generation:
                          description: The generation of the page in which it last changed, other than in its resources.
                          format: int64
                          type: integer
                        initialReplicas:
                          description: The counts at which autoscaled workloads start when they are first created on this cluster.
                          items:
                            description: The count at which an autoscaled workload starts.
                            properties:
                              object:
                                description: The workload.
                                properties:
                                  group:
                                    description: The API group, which is empty for the core group.
                                    type: string
                                  kind:
                                    description: The kind.
                                    type: string
                                  name:
                                    description: The name.
                                    type: string
                                required:
                                - kind
                                - name
                                type: object
                              replicas:
                                description: The replicas that it runs on the cluster that this one replaces.
                                format: int32
                                maximum: 1000000
                                minimum: 0
                                type: integer
                            required:
                            - object
                            - replicas
                            type: object
                          type: array
                        memberNamespace:
                          description: The namespace on the cluster that the namespaced manifests go to.
                          type: string
                        mobility:
                          description: Whether the share leaves a cluster that is drained. The cluster's owner may be unable to read the placement.
                          enum:
                          - Free
                          - Pinned
                          - Everywhere
                          - Tolerant
                          type: string
                        name:
                          description: The name of its placement's decision.
                          type: string
                        namespaces:
                          description: How that namespace got its name.
                          enum:
                          - Isolated
                          - Same
                          type: string
                        orphaned:
                          description: The objects are to keep running and to be managed no more. It is listed until the syncer reports it Removed.
                          type: boolean
                        placementRef:
                          description: The placement.
                          properties:
                            name:
                              description: Its name.
                              type: string
                            namespace:
                              description: Its namespace.
                              type: string
                            uid:
                              description: Its uid, which tells it from a later placement of the same name.
                              nullable: true
                              type: string
                            workspace:
                              description: Its workspace. The default is root.
                              maxLength: 1024
                              pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                              type: string
                          required:
                          - name
                          - namespace
                          type: object
                        replicas:
                          description: The replicas.
                          format: int32
                          maximum: 1000000
                          minimum: 0
                          type: integer
                        resources:
                          additionalProperties:
                            maxItems: 0
                            maxProperties: 0
                            minItems: 1
                            minProperties: 1
                            minimum: 0
                            not:
                              enum:
                              - true
                              - false
                            pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                            x-kubernetes-preserve-unknown-fields: true
                          description: The most that it may take on the cluster, stopping replicas included.
                          type: object
                        revision:
                          description: The revision of the manifests.
                          type: string
                        scaled:
                          description: The workload whose pods are the replicas. Without one, the manifests together are the one replica.
                          nullable: true
                          properties:
                            group:
                              description: The API group, which is empty for the core group.
                              type: string
                            kind:
                              description: The kind.
                              type: string
                            name:
                              description: The name.
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                        succeeds:
                          description: The shares whose pods it takes over, as after a rename. Their resources are not counted against it.
                          items:
                            type: string
                          type: array
                        tenant:
                          description: The logical cluster of the placement's workspace. With the placement's namespace, it owns the namespace on the cluster.
                          type: string
                        unverified:
                          description: Whether it is listed only because the syncer said that it runs.
                          type: boolean
                        withdrawn:
                          description: The share is to be removed. It is listed until the syncer reports it Removed.
                          type: boolean
                      required:
                      - generation
                      - memberNamespace
                      - name
                      - namespaces
                      - placementRef
                      - replicas
                      - revision
                      - tenant
                      type: object
                  required:
                  - share
                  type: object
                type: array
              volumes:
                description: Up to 2,000 objects of tenants whose data this cluster holds, also after their placement is gone.
                items:
                  description: Data that a cluster holds for one object of a tenant.
                  properties:
                    namespace:
                      description: The tenant's namespace on the hub.
                      type: string
                    object:
                      description: The volume claim, or the workload or custom object that the data belongs to.
                      properties:
                        group:
                          description: The API group, which is empty for the core group.
                          type: string
                        kind:
                          description: The kind.
                          type: string
                        name:
                          description: The name.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    unusedSince:
                      description: When the object was removed from the cluster. It is absent while a share holds the object.
                      format: date-time
                      nullable: true
                      type: string
                    workspace:
                      description: The tenant's workspace. The default is root.
                      maxLength: 1024
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                      type: string
                  required:
                  - namespace
                  - object
                  type: object
                type: array
            type: object
        title: SyncTarget
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: workloads.workload.kcp.io
spec:
  group: workload.kcp.io
  names:
    categories:
    - berth
    kind: Workload
    listKind: WorkloadList
    plural: workloads
    shortNames:
    - wl
    singular: workload
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.manifests[0].kind
      name: Kind
      priority: 0
      type: string
    - jsonPath: .spec.manifests[0].metadata.name
      name: Object
      priority: 0
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Manifests that are kept on the hub without running there. Placements select the manifests, never the wrapper.
        properties:
          apiVersion:
            description: The group and the version of this object's schema.
            type: string
          kind:
            description: The kind of this object.
            type: string
          metadata:
            type: object
          spec:
            description: What is asked for, or in a decision what was decided.
            properties:
              manifests:
                description: Whole objects, in the Workload's own namespace. Duplicates and berth's own kinds are refused, and on a hub so are Secrets.
                items:
                  properties:
                    apiVersion:
                      description: The group and the version of the manifest.
                      minLength: 1
                      type: string
                    kind:
                      description: Its kind.
                      minLength: 1
                      type: string
                    metadata:
                      description: Its metadata.
                      properties:
                        name:
                          description: Its name.
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - apiVersion
                  - kind
                  - metadata
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: "a Workload cannot hold a Secret: store it as a Secret with the label berth.dev/secret=source"
                    rule: self.kind != 'Secret' || self.apiVersion != 'v1'
                  - message: berth's own kinds cannot be in a Workload
                    rule: "!self.apiVersion.startsWith('placement.kcp.io/') && !self.apiVersion.startsWith('workload.kcp.io/')"
                type: array
            type: object
          status:
            default:
              observedGeneration: -1
            description: What berth observed.
            properties:
              observedGeneration:
                description: The last generation that the statuses of the placements in its namespace take into account.
                format: int64
                nullable: true
                type: integer
            type: object
        title: Workload
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: workloadplacements.placement.kcp.io
spec:
  group: placement.kcp.io
  names:
    categories:
    - berth
    kind: WorkloadPlacement
    listKind: WorkloadPlacementList
    plural: workloadplacements
    shortNames:
    - wp
    singular: workloadplacement
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      priority: 0
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      priority: 0
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 0
      type: string
    - jsonPath: .status.clusters
      name: Clusters
      priority: 0
      type: integer
    - jsonPath: .status.replicas
      name: Replicas
      priority: 0
      type: integer
    - jsonPath: .status.readyReplicas
      name: Available
      priority: 0
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    - jsonPath: .status.revision
      name: Revision
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Which workloads to run, where they may go, and on how many clusters.
        properties:
          apiVersion:
            description: The group and the version of this object's schema.
            type: string
          kind:
            description: The kind of this object.
            type: string
          metadata:
            type: object
          spec:
            description: What is asked for, or in a decision what was decided.
            properties:
              affinity:
                description: Placements of this namespace to run beside.
                items:
                  description: Other placements, and how near counts as beside them.
                  properties:
                    placementSelector:
                      description: The placements, among those of the same workspace and namespace.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                          items:
                            description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                maxLength: 317
                                pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                                type: string
                              operator:
                                description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  maxLength: 63
                                  pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need a value, and Exists and DoesNotExist take none
                              rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                            type: string
                          description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                    topologyKey:
                      description: A label. Clusters with the same value count as one place. The default is the cluster itself.
                      maxLength: 317
                      nullable: true
                      pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                      type: string
                    weight:
                      description: Makes the term a preference of this weight, from 1 to 100.
                      format: int32
                      maximum: 100
                      minimum: 1
                      nullable: true
                      type: integer
                  required:
                  - placementSelector
                  type: object
                type: array
              antiAffinity:
                description: Placements of this namespace to keep away from.
                items:
                  description: Other placements, and how near counts as beside them.
                  properties:
                    placementSelector:
                      description: The placements, among those of the same workspace and namespace.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                          items:
                            description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                maxLength: 317
                                pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                                type: string
                              operator:
                                description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  maxLength: 63
                                  pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need a value, and Exists and DoesNotExist take none
                              rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                            type: string
                          description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                    topologyKey:
                      description: A label. Clusters with the same value count as one place. The default is the cluster itself.
                      maxLength: 317
                      nullable: true
                      pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                      type: string
                    weight:
                      description: Makes the term a preference of this weight, from 1 to 100.
                      format: int32
                      maximum: 100
                      minimum: 1
                      nullable: true
                      type: integer
                  required:
                  - placementSelector
                  type: object
                type: array
              clusterScopedSelector:
                description: The cluster-scoped objects to place, by label. It never takes Namespaces.
                nullable: true
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                    items:
                      description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          maxLength: 317
                          pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                          type: string
                        operator:
                          description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            maxLength: 63
                            pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need a value, and Exists and DoesNotExist take none
                        rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                      type: string
                    description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
              clusterSelector:
                description: The labels that a cluster must have.
                nullable: true
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                    items:
                      description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          maxLength: 317
                          pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                          type: string
                        operator:
                          description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            maxLength: 63
                            pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need a value, and Exists and DoesNotExist take none
                        rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                      type: string
                    description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
              compatibleVersions:
                description: Versions of a kind that have the same schema as the manifests' own.
                items:
                  description: Versions of one kind that have the same schema.
                  properties:
                    group:
                      description: The API group, which is empty for the core group.
                      type: string
                    kind:
                      description: The kind.
                      minLength: 1
                      type: string
                    versions:
                      description: The versions that a manifest may be delivered as.
                      items:
                        maxLength: 63
                        pattern: ^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)$
                        type: string
                      type: array
                  required:
                  - kind
                  - versions
                  type: object
                type: array
              constraints:
                description: How many clusters to use, and how far apart.
                nullable: true
                properties:
                  maxClusters:
                    description: The maximum number of clusters, or All. The default is All when dividing, one for each zone under the Spread strategy, and otherwise 1.
                    maximum: 2147483647
                    minimum: 1
                    nullable: true
                    pattern: ^All$
                    x-kubernetes-int-or-string: true
                  maxReplicasPerCluster:
                    description: The maximum number of replicas on one cluster.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    nullable: true
                    type: integer
                  minClusters:
                    description: The minimum number of clusters. The default is 1.
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    nullable: true
                    type: integer
                  spread:
                    description: Up to 16 constraints on how the clusters are spread over failure domains.
                    items:
                      description: How the chosen clusters must lie over the values of one label.
                      properties:
                        maxPerDomain:
                          description: The maximum number of clusters with the same value.
                          format: int32
                          maximum: 2147483647
                          minimum: 1
                          nullable: true
                          type: integer
                        minDomains:
                          description: The minimum number of different values of the label.
                          format: int32
                          maximum: 2147483647
                          minimum: 1
                          nullable: true
                          type: integer
                        topologyKey:
                          description: The label. A cluster without it is rejected.
                          maxLength: 317
                          pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                          type: string
                      required:
                      - topologyKey
                      type: object
                    maxItems: 16
                    type: array
                type: object
                x-kubernetes-validations:
                - message: minClusters is above maxClusters
                  rule: "!has(self.minClusters) || !has(self.maxClusters) || type(self.maxClusters) == string || self.minClusters <= self.maxClusters"
              deleteData:
                description: Whether deleting the placement, or one of its volume claims or CRDs, also deletes that data.
                type: boolean
              deletionPolicy:
                description: What becomes of the workloads when the placement is deleted. The default is Delete.
                enum:
                - Delete
                - Orphan
                type: string
              division:
                description: How the replicas are divided among the clusters.
                properties:
                  mode:
                    description: The method. The default is Duplicate.
                    enum:
                    - Duplicate
                    - Everywhere
                    - Even
                    - Weighted
                    - Capacity
                    - Pack
                    type: string
                  weights:
                    description: Required under Weighted, and refused otherwise. A cluster has the weight of the first entry that matches it, and is excluded if none does.
                    items:
                      description: The weight of some clusters in a division.
                      properties:
                        selector:
                          description: The clusters.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                              items:
                                description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    maxLength: 317
                                    pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                                    type: string
                                  operator:
                                    description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      maxLength: 63
                                      pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need a value, and Exists and DoesNotExist take none
                                  rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                              type: array
                            matchLabels:
                              additionalProperties:
                                maxLength: 63
                                pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                                type: string
                              description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                        weight:
                          description: From 0, which excludes them, to 1,000,000.
                          format: int32
                          maximum: 1000000
                          minimum: 0
                          type: integer
                      required:
                      - selector
                      - weight
                      type: object
                    type: array
                type: object
                x-kubernetes-validations:
                - message: mode Weighted needs weights, and no other mode takes any
                  rule: (has(self.mode) && self.mode == 'Weighted') == (has(self.weights) && size(self.weights) > 0)
              failover:
                description: What happens when a cluster is not Ready.
                properties:
                  afterSeconds:
                    description: How long the cluster must be NotReady before they leave. The default is 60.
                    format: int64
                    minimum: 0
                    nullable: true
                    type: integer
                  enabled:
                    description: Whether replicas leave a cluster that is not Ready. The default is true, except for a singleton.
                    nullable: true
                    type: boolean
                  failbackAfterSeconds:
                    description: Returns to an earlier tier once that has been Ready, with free capacity, for this long. The default is never.
                    format: int64
                    minimum: 0
                    nullable: true
                    type: integer
                  unhealthySeconds:
                    description: How long replicas may stay unready on one cluster before they are replaced elsewhere. The default is 300.
                    format: int64
                    minimum: 0
                    nullable: true
                    type: integer
                type: object
              latency:
                description: Prefers clusters with a low latency to one location.
                nullable: true
                properties:
                  from:
                    description: A key of the clusters' status.latencies.
                    minLength: 1
                    type: string
                  maxMilliseconds:
                    description: Rejects the clusters that are farther, or whose latency is unknown.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    nullable: true
                    type: integer
                required:
                - from
                type: object
              movement:
                description: Whether a placement may move to other clusters. The default is Pinned if it may hold data, and otherwise Free.
                enum:
                - Free
                - Pinned
                nullable: true
                type: string
              overlapSeconds:
                description: "For a decision-only placement: how long a move lists the old replicas. Readiness reports are then ignored."
                format: int64
                minimum: 0
                nullable: true
                type: integer
              overrides:
                description: Changes to the manifests on some clusters.
                items:
                  description: A change to one manifest on some clusters.
                  properties:
                    clusterSelector:
                      description: The clusters. The default is all.
                      nullable: true
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                          items:
                            description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                maxLength: 317
                                pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                                type: string
                              operator:
                                description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  maxLength: 63
                                  pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need a value, and Exists and DoesNotExist take none
                              rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                            type: string
                          description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                    object:
                      description: The manifest.
                      properties:
                        apiVersion:
                          description: The group and the version. Only the group is compared, and without it any matches.
                          nullable: true
                          type: string
                        kind:
                          description: The kind.
                          minLength: 1
                          type: string
                        name:
                          description: The name.
                          minLength: 1
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    patch:
                      description: A JSON Patch. It may not change requests, replicas, or the object's identity.
                      items:
                        description: One operation of a JSON Patch (RFC 6902).
                        properties:
                          from:
                            description: A JSON Pointer to the source of a move or a copy.
                            nullable: true
                            pattern: ^/
                            type: string
                          op:
                            description: The operation.
                            enum:
                            - add
                            - remove
                            - replace
                            - move
                            - copy
                            - test
                            type: string
                          path:
                            description: A JSON Pointer to the place that it works on.
                            pattern: ^/
                            type: string
                          value:
                            description: The value to add, to replace with, or to test for.
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - op
                        - path
                        type: object
                        x-kubernetes-validations:
                        - message: move and copy need from
                          rule: self.op != 'move' && self.op != 'copy' || has(self.from)
                      type: array
                  required:
                  - object
                  - patch
                  type: object
                type: array
              preferences:
                description: Clusters that score higher.
                items:
                  description: Clusters that score higher.
                  properties:
                    selector:
                      description: The clusters.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                          items:
                            description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                maxLength: 317
                                pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                                type: string
                              operator:
                                description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  maxLength: 63
                                  pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need a value, and Exists and DoesNotExist take none
                              rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                            type: string
                          description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                    weight:
                      description: How much it counts, from 1 to 100.
                      format: int32
                      maximum: 100
                      minimum: 1
                      type: integer
                  required:
                  - selector
                  - weight
                  type: object
                type: array
              priorityClassName:
                description: The PlacementPriorityClass. Without one, the priority is 0.
                nullable: true
                type: string
              publish:
                description: Copies of the decision to keep for other tools.
                items:
                  description: A copy of the decision for another tool.
                  properties:
                    format:
                      description: The tool's format.
                      enum:
                      - ArgoCD
                      - SIGMulticluster
                      type: string
                    namespace:
                      description: Where to keep it. The default is the placement's own namespace, and any other must be one that berth's operator allows.
                      maxLength: 63
                      nullable: true
                      pattern: ^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)$
                      type: string
                  required:
                  - format
                  type: object
                type: array
              replicas:
                description: Replaces the replica count of the scaled workload, from 0 to 1,000,000. With no scaled workload the default is 1.
                format: int32
                maximum: 1000000
                minimum: 0
                nullable: true
                type: integer
              resourceRequirements:
                description: The minimum requests of one replica.
                nullable: true
                properties:
                  requests:
                    additionalProperties:
                      maxItems: 0
                      maxProperties: 0
                      minItems: 1
                      minProperties: 1
                      minimum: 0
                      not:
                        enum:
                        - true
                        - false
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-preserve-unknown-fields: true
                    description: Raises a replica's request, resource by resource, and never lowers it.
                    type: object
                type: object
              rollout:
                description: How a new revision reaches the clusters.
                nullable: true
                properties:
                  maxUnavailable:
                    description: "How many clusters are updated at a time after the first: a number, or a percentage, which is rounded down to at least 1. The default is 25%."
                    maximum: 2147483647
                    minimum: 1
                    nullable: true
                    pattern: ^0*([1-9][0-9]?|100)%$
                    x-kubernetes-int-or-string: true
                  orderBy:
                    description: A cluster label whose values order the rollout. Whole numbers sort as numbers, and clusters without it come last. The default order is by workspace and name.
                    maxLength: 317
                    nullable: true
                    pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                    type: string
                  soakSeconds:
                    description: How long the first cluster must stay Ready before the others follow. The default is 60, or the controller's `--soak`.
                    format: int64
                    minimum: 0
                    nullable: true
                    type: integer
                type: object
              rules:
                description: Up to 64 CEL rules, which run after those of the policies.
                items:
                  description: A CEL expression that admits, rejects or prefers clusters.
                  properties:
                    celExpression:
                      description: Up to 8 KiB of CEL over `target` (the cluster) and `placement` that gives a bool.
                      maxLength: 8192
                      type: string
                    effect:
                      description: What its result means. The default is Require.
                      enum:
                      - Require
                      - Forbid
                      - Prefer
                      type: string
                    enforce:
                      description: When a rule is enforced. The default is Always. A rule that reads load or `target.status` is always OnEntry.
                      enum:
                      - Always
                      - OnEntry
                      nullable: true
                      type: string
                    message:
                      description: What a rejection tells the tenant.
                      nullable: true
                      type: string
                    name:
                      description: The name by which rejections and errors refer to it.
                      minLength: 1
                      type: string
                    onViolation:
                      description: What happens to a running share that it rejects. The default is Migrate. Evict is refused with Prefer and with OnEntry.
                      enum:
                      - Migrate
                      - Evict
                      type: string
                    weight:
                      description: How much a Prefer rule counts, from 1 to 100. Prefer requires it, and the other effects refuse it.
                      format: int32
                      maximum: 100
                      minimum: 1
                      nullable: true
                      type: integer
                  required:
                  - celExpression
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: a Prefer rule needs a weight, and no other rule takes one
                    rule: (has(self.effect) && self.effect == 'Prefer') == has(self.weight)
                  - message: a rule that is Prefer or OnEntry cannot Evict
                    rule: "!has(self.onViolation) || self.onViolation != 'Evict' || !(has(self.effect) && self.effect == 'Prefer' || has(self.enforce) && self.enforce == 'OnEntry')"
                maxItems: 64
                type: array
              scaleTarget:
                description: The scaled workload, whose pods are the replicas. The default is the only selected Deployment, StatefulSet, ReplicaSet or ReplicationController. It may also name a Job, a CronJob or a custom object.
                nullable: true
                properties:
                  apiVersion:
                    description: The group and the version. Only the group is compared, and without it any matches.
                    nullable: true
                    type: string
                  kind:
                    description: The kind.
                    minLength: 1
                    type: string
                  name:
                    description: The name.
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
              scoreWeights:
                additionalProperties:
                  format: int32
                  maximum: 2147483647
                  minimum: 0
                  type: integer
                description: Replaces the weights of scorers, by name. 0 turns one off. The defaults are Resource 100, Affinity 80, Load 60 and Latency 40.
                type: object
              strategy:
                description: "How clusters are ranked: BestFit (the default), Spread, Binpack, LeastLoaded, or a registered name."
                nullable: true
                type: string
              suspend:
                description: Stops the delivery of changes. The placement is still scheduled.
                type: boolean
              tiers:
                description: Groups of clusters in order of preference. A later tier takes only what the earlier ones cannot. A cluster in no tier is rejected.
                items:
                  description: A group of clusters.
                  properties:
                    name:
                      description: The name of the group.
                      type: string
                    selector:
                      description: Its clusters. A cluster belongs to the first tier that matches.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                          items:
                            description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                maxLength: 317
                                pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                                type: string
                              operator:
                                description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                                items:
                                  maxLength: 63
                                  pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need a value, and Exists and DoesNotExist take none
                              rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                          type: array
                        matchLabels:
                          additionalProperties:
                            maxLength: 63
                            pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                            type: string
                          description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                  required:
                  - selector
                  type: object
                type: array
              tolerations:
                description: The cluster taints that this placement tolerates.
                items:
                  description: The pod this Toleration is attached to tolerates any taint that matches the triple <key,value,effect> using the matching operator <operator>.
                  properties:
                    effect:
                      description: Effect indicates the taint effect to match. Empty means match all taint effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                      enum:
                      - ""
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: Key is the taint key that the toleration applies to. Empty means match all taint keys. If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                      maxLength: 317
                      pattern: ^(|([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                      type: string
                    operator:
                      description: Operator represents a key's relationship to the value. Valid operators are Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so that a pod can tolerate all taints of a particular category.
                      enum:
                      - ""
                      - Equal
                      - Exists
                      type: string
                    tolerationSeconds:
                      description: TolerationSeconds represents the period of time the toleration (which must be of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default, it is not set, which means tolerate the taint forever (do not evict). Zero and negative values will be treated as 0 (evict immediately) by the system.
                      format: int64
                      type: integer
                    value:
                      description: Value is the taint value the toleration matches to. If the operator is Exists, the value should be empty, otherwise just a regular string.
                      maxLength: 63
                      pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: the operator Exists takes no value, and any other needs a key
                    rule: "has(self.operator) && self.operator == 'Exists' ? !has(self.value) || self.value == '' : has(self.key) && self.key != ''"
                  - message: tolerationSeconds needs the effect NoExecute
                    rule: "!has(self.tolerationSeconds) || has(self.effect) && self.effect == 'NoExecute'"
                type: array
              workloadSelector:
                description: The objects of this namespace to place, by label. An empty selector takes all.
                nullable: true
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                    items:
                      description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          maxLength: 317
                          pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                          type: string
                        operator:
                          description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            maxLength: 63
                            pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need a value, and Exists and DoesNotExist take none
                        rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                      type: string
                    description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
              workloads:
                description: The objects to place, by kind and name. They are in this namespace, or cluster-scoped.
                items:
                  description: An object of the placement's own namespace, or a cluster-scoped one.
                  properties:
                    apiVersion:
                      description: The group and the version. Only the group is compared, and without it any matches.
                      nullable: true
                      type: string
                    kind:
                      description: The kind.
                      minLength: 1
                      type: string
                    name:
                      description: The name.
                      minLength: 1
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              workspaces:
                description: The workspaces whose clusters to use. The default is all that this workspace may use.
                nullable: true
                properties:
                  paths:
                    description: These workspaces, and all below them.
                    items:
                      maxLength: 1024
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                      type: string
                    type: array
                  selector:
                    description: The labels that the cluster's own Workspace must have.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                        items:
                          description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector applies to.
                              maxLength: 317
                              pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                              type: string
                            operator:
                              description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                              items:
                                maxLength: 63
                                pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In and NotIn need a value, and Exists and DoesNotExist take none
                            rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                        type: array
                      matchLabels:
                        additionalProperties:
                          maxLength: 63
                          pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                          type: string
                        description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                type: object
            type: object
            x-kubernetes-validations:
            - message: "mode Everywhere takes every candidate: remove constraints and tiers"
              rule: "!has(self.division) || !has(self.division.mode) || self.division.mode != 'Everywhere' || (!has(self.tiers) || size(self.tiers) == 0) && (!has(self.constraints) || !has(self.constraints.minClusters) && !has(self.constraints.maxClusters) && !has(self.constraints.maxReplicasPerCluster) && (!has(self.constraints.spread) || size(self.constraints.spread) == 0))"
          status:
            default:
              observedGeneration: -1
            description: What berth observed.
            properties:
              clusters:
                description: How many clusters hold a share.
                format: int64
                nullable: true
                type: integer
              conditions:
                description: Scheduled, Applied, Compliant, Ready, Held, Stalled and Published.
                items:
                  description: One aspect of an object's state, with Kubernetes' meaning.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. If it is missing, that was long ago.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the object that this describes.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: Why, as one CamelCase word.
                      type: string
                    status:
                      description: True, False or Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, such as Ready.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              decision:
                description: A summary of the decision.
                nullable: true
                properties:
                  clusters:
                    description: The chosen clusters.
                    items:
                      description: What runs on one cluster.
                      properties:
                        clusterName:
                          description: The cluster's name.
                          type: string
                        message:
                          description: The details, with the cluster's error message if there is one. Only the first 50 clusters have a message.
                          type: string
                        readyReplicas:
                          description: The replicas that are ready.
                          format: int32
                          maximum: 2147483647
                          minimum: -2147483648
                          type: integer
                        reason:
                          description: Why it does not run as decided yet, as one CamelCase word. It is empty if it does.
                          type: string
                        replicas:
                          description: The replicas that it was given.
                          format: int32
                          maximum: 2147483647
                          minimum: -2147483648
                          type: integer
                        workspace:
                          description: The cluster's workspace.
                          maxLength: 1024
                          pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                          type: string
                      required:
                      - clusterName
                      type: object
                    type: array
                  leaving:
                    description: The clusters that have lost their share, and still run replicas.
                    items:
                      description: What runs on one cluster.
                      properties:
                        clusterName:
                          description: The cluster's name.
                          type: string
                        message:
                          description: The details, with the cluster's error message if there is one. Only the first 50 clusters have a message.
                          type: string
                        readyReplicas:
                          description: The replicas that are ready.
                          format: int32
                          maximum: 2147483647
                          minimum: -2147483648
                          type: integer
                        reason:
                          description: Why it does not run as decided yet, as one CamelCase word. It is empty if it does.
                          type: string
                        replicas:
                          description: The replicas that it was given.
                          format: int32
                          maximum: 2147483647
                          minimum: -2147483648
                          type: integer
                        workspace:
                          description: The cluster's workspace.
                          maxLength: 1024
                          pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                          type: string
                      required:
                      - clusterName
                      type: object
                    type: array
                type: object
              observedGeneration:
                description: The generation that this describes, or -1 until the controller has seen the placement.
                format: int64
                nullable: true
                type: integer
              phase:
                description: A summary of the placement's state, for people. Programs should read the conditions.
                enum:
                - Pending
                - Scheduled
                - Degraded
                - Unschedulable
                - Invalid
                - Completed
                - Failed
                nullable: true
                type: string
              readyReplicas:
                description: The replicas that are ready.
                format: int64
                nullable: true
                type: integer
              replicas:
                description: The replicas on all clusters together.
                format: int64
                nullable: true
                type: integer
              revision:
                description: The revision of the manifests that this describes. Editing a Workload or a Secret changes this, and not the generation.
                nullable: true
                type: string
              rollout:
                description: How far the revision that is being rolled out has proven itself.
                nullable: true
                properties:
                  failedOn:
                    description: "If it has failed: the cluster on which that was seen."
                    nullable: true
                    type: string
                  revision:
                    description: The revision.
                    type: string
                  state:
                    description: What is known of it.
                    enum:
                    - Started
                    - Proven
                    - Failed
                    type: string
                required:
                - revision
                - state
                type: object
              selection:
                description: The objects that it runs, if it has selectors. A decision that was lost is rebuilt with them.
                nullable: true
                properties:
                  definitionUid:
                    description: The uid that the Workload CRD had.
                    nullable: true
                    type: string
                  digest:
                    description: A digest of the fields of the placement that select objects.
                    type: string
                  objects:
                    description: The objects.
                    items:
                      description: One of the manifests of a share.
                      properties:
                        group:
                          description: The API group, which is empty for the core group.
                          type: string
                        kind:
                          description: The kind.
                          type: string
                        name:
                          description: The name.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                required:
                - digest
                type: object
              wantedReplicas:
                description: "The desired replicas: in total if it divides them, and otherwise on each cluster."
                format: int64
                nullable: true
                type: integer
              warnings:
                description: What is allowed, but is probably not meant, such as a reference to a Secret that the hub lacks.
                items:
                  type: string
                type: array
            type: object
            x-kubernetes-map-type: atomic
        title: WorkloadPlacement
        type: object
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: placementdecisions.placement.kcp.io
spec:
  group: placement.kcp.io
  names:
    categories:
    - berth
    kind: PlacementDecision
    listKind: PlacementDecisionList
    plural: placementdecisions
    shortNames:
    - pd
    singular: placementdecision
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.placementRef.workspace
      name: Workspace
      priority: 0
      type: string
    - jsonPath: .spec.placementRef.namespace
      name: Tenant
      priority: 0
      type: string
    - jsonPath: .spec.placementRef.name
      name: Placement
      priority: 0
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Where the replicas of one placement go, and what is reserved for them.
        properties:
          apiVersion:
            description: The group and the version of this object's schema.
            type: string
          kind:
            description: The kind of this object.
            type: string
          metadata:
            type: object
          spec:
            description: What is asked for, or in a decision what was decided.
            properties:
              acknowledged:
                description: The value of the annotation berth.dev/acknowledged that was last acted on.
                nullable: true
                type: string
              apis:
                description: The API versions to deliver, on every cluster that lists no exception.
                items:
                  description: The version in which a kind is delivered.
                  properties:
                    group:
                      description: The API group, which is empty for the core group.
                      type: string
                    kind:
                      description: The kind.
                      type: string
                    version:
                      description: The version.
                      type: string
                  required:
                  - kind
                  - version
                  type: object
                type: array
              clusters:
                description: The shares, by workspace and name.
                items:
                  description: What one placement holds on one cluster.
                  properties:
                    apis:
                      description: The API versions in which this cluster differs from the decision's.
                      items:
                        description: The version in which a kind is delivered.
                        properties:
                          group:
                            description: The API group, which is empty for the core group.
                            type: string
                          kind:
                            description: The kind.
                            type: string
                          version:
                            description: The version.
                            type: string
                        required:
                        - kind
                        - version
                        type: object
                      type: array
                    clusterName:
                      description: The cluster's name.
                      type: string
                    clusterUid:
                      description: The cluster's uid, which tells it from a later cluster of the same name.
                      nullable: true
                      type: string
                    interim:
                      description: "If the cluster may not run just this share yet: the index in the decision's `interim` of what it runs."
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      nullable: true
                      type: integer
                    milliScore:
                      description: The cluster's score when it was chosen, in thousandths. The best 20 clusters have one.
                      format: int32
                      maximum: 100000
                      minimum: 0
                      nullable: true
                      type: integer
                    milliScores:
                      additionalProperties:
                        format: int32
                        maximum: 2147483647
                        minimum: -2147483648
                        type: integer
                      description: What each scorer gave, in thousandths.
                      type: object
                    replicas:
                      description: The replicas that run there.
                      format: int32
                      maximum: 1000000
                      minimum: 0
                      type: integer
                    resources:
                      additionalProperties:
                        maxItems: 0
                        maxProperties: 0
                        minItems: 1
                        minProperties: 1
                        minimum: 0
                        not:
                          enum:
                          - true
                          - false
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                        x-kubernetes-preserve-unknown-fields: true
                      description: What is reserved. Without it, that is today's demand for these replicas.
                      nullable: true
                      type: object
                    revision:
                      description: The revision of the manifests that it was reserved for.
                      nullable: true
                      type: string
                    roomLimit:
                      description: The most replicas that the cluster proved able to run.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      nullable: true
                      type: integer
                    roomLimitUntil:
                      description: When that limit ends.
                      format: date-time
                      nullable: true
                      type: string
                    weight:
                      description: 100 when every cluster has all the replicas, and else its percentage of them.
                      format: int32
                      maximum: 100
                      minimum: 0
                      nullable: true
                      type: integer
                    workspace:
                      description: The cluster's workspace. The default is root.
                      maxLength: 1024
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                      type: string
                  required:
                  - clusterName
                  - replicas
                  type: object
                type: array
              completed:
                description: The revision at which its Jobs finished. It is not planned again at that revision.
                nullable: true
                type: string
              definitionUid:
                description: The uid of the WorkloadPlacement CRD while its placement existed. If that differs, the placement went with it.
                nullable: true
                type: string
              evictions:
                description: The shares that it has lost to policies, which count towards their eviction budgets.
                items:
                  description: What one generation of a policy has evicted of one placement.
                  properties:
                    at:
                      description: When it last lost one.
                      format: date-time
                      nullable: true
                      type: string
                    generation:
                      description: Its generation.
                      format: int64
                      type: integer
                    outOf:
                      description: The shares of all placements under the policy when it began to evict.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    policy:
                      description: The policy's name.
                      type: string
                    shares:
                      description: The shares that this placement lost.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    uid:
                      description: Its uid.
                      nullable: true
                      type: string
                    workspace:
                      description: The policy's workspace. The default is root.
                      maxLength: 1024
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                      type: string
                  required:
                  - policy
                  type: object
                type: array
              hasSuccessor:
                description: Whether its placement was deleted in favour of another, which is to take over its workloads.
                type: boolean
              interim:
                description: What clusters run on their way to what was decided. Those in the same state share an entry.
                items:
                  description: What a cluster may run for now. With no revision, nothing is delivered to it.
                  properties:
                    apis:
                      description: The version in which each kind is delivered.
                      items:
                        description: The version in which a kind is delivered.
                        properties:
                          group:
                            description: The API group, which is empty for the core group.
                            type: string
                          kind:
                            description: The kind.
                            type: string
                          version:
                            description: The version.
                            type: string
                        required:
                        - kind
                        - version
                        type: object
                      type: array
                    mixed:
                      description: Whether pods of an earlier revision may be left.
                      type: boolean
                    onTrial:
                      description: Whether the rollout stops while this cluster is not Ready.
                      type: boolean
                    preempted:
                      description: Whether a placement of higher priority has preempted it.
                      type: boolean
                    replicas:
                      description: The replicas.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    resources:
                      additionalProperties:
                        maxItems: 0
                        maxProperties: 0
                        minItems: 1
                        minProperties: 1
                        minimum: 0
                        not:
                          enum:
                          - true
                          - false
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                        x-kubernetes-preserve-unknown-fields: true
                      description: The most that may be running there, stopping replicas included.
                      type: object
                    revision:
                      description: The revision of the manifests.
                      nullable: true
                      type: string
                    sizedFor:
                      description: The replicas that those resources are enough for, if that is more.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    until:
                      description: "When the cluster stops being listed: for a decision-only placement, and for Jobs that have ended."
                      format: date-time
                      nullable: true
                      type: string
                    wasUnhealthy:
                      description: Whether it was unhealthy before it got this revision, so that it says nothing about the revision.
                      type: boolean
                    withdrawn:
                      description: Whether all is being removed, and the cluster has not reported it gone.
                      type: boolean
                  type: object
                type: array
              jobs:
                description: Which of its Jobs have ended, and where.
                nullable: true
                properties:
                  current:
                    description: The Jobs that `shares` is about.
                    items:
                      description: One Job, with one spec.
                      properties:
                        digest:
                          description: A digest of its spec.
                          type: string
                        object:
                          description: The Job.
                          properties:
                            group:
                              description: The API group, which is empty for the core group.
                              type: string
                            kind:
                              description: The kind.
                              type: string
                            name:
                              description: The name.
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                      required:
                      - digest
                      - object
                      type: object
                    type: array
                  ended:
                    description: The Jobs that have ended everywhere. They run again only when their own spec changes.
                    items:
                      description: One Job, with one spec.
                      properties:
                        digest:
                          description: A digest of its spec.
                          type: string
                        object:
                          description: The Job.
                          properties:
                            group:
                              description: The API group, which is empty for the core group.
                              type: string
                            kind:
                              description: The kind.
                              type: string
                            name:
                              description: The name.
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                      required:
                      - digest
                      - object
                      type: object
                    type: array
                  failed:
                    description: Whether they failed on some cluster.
                    type: boolean
                  shares:
                    description: Each cluster's part in them, if it has ended or has completions of its own, by workspace and name.
                    items:
                      description: What one cluster does of a placement's Jobs.
                      properties:
                        clusterName:
                          description: The cluster's name.
                          type: string
                        completions:
                          description: Its part of the completions of a divided Job, those that have ended included.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          nullable: true
                          type: integer
                        endedAt:
                          description: When they ended, if they have.
                          format: date-time
                          nullable: true
                          type: string
                        endedCompletions:
                          description: The completions that it had when its Jobs last ended.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        endedReplicas:
                          description: The replicas with which its Jobs ended. They are not placed again.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        failed:
                          description: Whether one of them failed.
                          type: boolean
                        workspace:
                          description: The cluster's workspace. The default is root.
                          maxLength: 1024
                          pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                          type: string
                      required:
                      - clusterName
                      type: object
                    type: array
                type: object
              leaving:
                description: Clusters that hold no share any more, and may still run replicas.
                items:
                  description: A cluster that has lost its share, and may still run replicas.
                  properties:
                    clusterName:
                      description: The cluster's name.
                      type: string
                    clusterUid:
                      description: The cluster's uid.
                      nullable: true
                      type: string
                    interim:
                      description: The index in `interim` of what it runs.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    workspace:
                      description: The cluster's workspace. The default is root.
                      maxLength: 1024
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                      type: string
                  required:
                  - clusterName
                  - interim
                  type: object
                type: array
              logicalCluster:
                description: On kcp, the logical cluster of its placement. A workspace that is made again has another, and inherits nothing.
                nullable: true
                type: string
              orphaned:
                description: Whether its placement went with the WorkloadPlacement CRD. The next placement of that name takes over.
                type: boolean
              placementRef:
                description: Its placement. The default is the one with its own workspace, namespace and name.
                nullable: true
                properties:
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                  uid:
                    description: Its uid, which tells it from a later placement of the same name.
                    nullable: true
                    type: string
                  workspace:
                    description: Its workspace. The default is root.
                    maxLength: 1024
                    pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                    type: string
                required:
                - name
                - namespace
                type: object
              preemptedBy:
                description: The placements that displaced this one.
                items:
                  description: A WorkloadPlacement anywhere on the hub.
                  properties:
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace.
                      type: string
                    uid:
                      description: Its uid, which tells it from a later placement of the same name.
                      nullable: true
                      type: string
                    workspace:
                      description: Its workspace. The default is root.
                      maxLength: 1024
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                      type: string
                  required:
                  - name
                  - namespace
                  type: object
                type: array
              previousUids:
                description: The uids of the placements from which it was taken over in that way.
                items:
                  type: string
                type: array
              rebalanced:
                description: The value of the annotation berth.dev/rebalance that was last acted on.
                nullable: true
                type: string
              releasedWorkloads:
                description: Those of them that it has given up, and that an acknowledgement lets stop before another placement runs them.
                items:
                  description: One of the manifests of a share.
                  properties:
                    group:
                      description: The API group, which is empty for the core group.
                      type: string
                    kind:
                      description: The kind.
                      type: string
                    name:
                      description: The name.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              replacement:
                description: The cluster whose unready replicas are being replaced elsewhere.
                nullable: true
                properties:
                  clusterName:
                    description: The cluster's name.
                    type: string
                  revision:
                    description: The revision that they ran.
                    type: string
                  workspace:
                    description: The cluster's workspace. The default is root.
                    maxLength: 1024
                    pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                    type: string
                required:
                - clusterName
                - revision
                type: object
              rollout:
                description: How far the newest revision has proven itself, while some cluster runs another.
                nullable: true
                properties:
                  failedOn:
                    description: "If it has failed: the cluster on which that was seen."
                    nullable: true
                    type: string
                  revision:
                    description: The revision.
                    type: string
                  state:
                    description: What is known of it.
                    enum:
                    - Started
                    - Proven
                    - Failed
                    type: string
                required:
                - revision
                - state
                type: object
              roomLimits:
                description: Clusters that hold no share, because they could not run enough of it.
                items:
                  description: The most replicas that a cluster proved able to run.
                  properties:
                    clusterName:
                      description: The cluster's name.
                      type: string
                    roomLimit:
                      description: The limit.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    until:
                      description: When it ends.
                      format: date-time
                      nullable: true
                      type: string
                    workspace:
                      description: The cluster's workspace. The default is root.
                      maxLength: 1024
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                      type: string
                  required:
                  - clusterName
                  - roomLimit
                  type: object
                type: array
              selection:
                description: What its selectors have selected, so that an object which drops out by mistake keeps running.
                nullable: true
                properties:
                  definitionUid:
                    description: The uid that the Workload CRD had.
                    nullable: true
                    type: string
                  digest:
                    description: A digest of the fields of the placement that select objects.
                    type: string
                  objects:
                    description: The objects.
                    items:
                      description: One of the manifests of a share.
                      properties:
                        group:
                          description: The API group, which is empty for the core group.
                          type: string
                        kind:
                          description: The kind.
                          type: string
                        name:
                          description: The name.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                required:
                - digest
                type: object
              sequence:
                description: A counter, used to ignore stale watch events.
                format: int64
                nullable: true
                type: integer
              term:
                description: The term of the leader that wrote it.
                format: int64
                nullable: true
                type: integer
              workloads:
                description: The workloads with pods that its clusters may be running, so that one which passes to another placement is known.
                items:
                  description: One of the manifests of a share.
                  properties:
                    group:
                      description: The API group, which is empty for the core group.
                      type: string
                    kind:
                      description: The kind.
                      type: string
                    name:
                      description: The name.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
            type: object
            x-kubernetes-map-type: atomic
        title: PlacementDecision
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: targetallocations.placement.kcp.io
spec:
  group: placement.kcp.io
  names:
    categories:
    - berth
    kind: TargetAllocation
    listKind: TargetAllocationList
    plural: targetallocations
    shortNames:
    - ta
    singular: targetallocation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterName
      name: Target
      priority: 0
      type: string
    - jsonPath: .status.ready
      name: Ready
      priority: 0
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    - jsonPath: .spec.term
      name: Term
      priority: 1
      type: integer
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One page of the shares that a cluster is to run now. The controller writes the spec, and the syncer the status.
        properties:
          apiVersion:
            description: The group and the version of this object's schema.
            type: string
          kind:
            description: The kind of this object.
            type: string
          metadata:
            type: object
          spec:
            description: What is asked for, or in a decision what was decided.
            properties:
              clusterName:
                description: The cluster's name.
                type: string
              shares:
                description: The shares, by name.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              term:
                description: The term of the leader that has claimed it. No earlier leader's write can land after that.
                format: int64
                type: integer
              volumes:
                description: "On the first page, while the SyncTarget is deleted: the volumes that the cluster last reported."
                items:
                  description: Data that a cluster holds for one object of a tenant.
                  properties:
                    namespace:
                      description: The tenant's namespace on the hub.
                      type: string
                    object:
                      description: The volume claim, or the workload or custom object that the data belongs to.
                      properties:
                        group:
                          description: The API group, which is empty for the core group.
                          type: string
                        kind:
                          description: The kind.
                          type: string
                        name:
                          description: The name.
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    unusedSince:
                      description: When the object was removed from the cluster. It is absent while a share holds the object.
                      format: date-time
                      nullable: true
                      type: string
                    workspace:
                      description: The tenant's workspace. The default is root.
                      maxLength: 1024
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                      type: string
                  required:
                  - namespace
                  - object
                  type: object
                type: array
            required:
            - clusterName
            type: object
            x-kubernetes-map-type: atomic
          status:
            description: What berth observed.
            properties:
              ready:
                description: How many of the shares are ready, out of all, such as 3/4.
                type: string
              shares:
                description: The report on each share, by name.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            type: object
            x-kubernetes-map-type: atomic
        title: TargetAllocation
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: placementpolicies.placement.kcp.io
spec:
  group: placement.kcp.io
  names:
    categories:
    - berth
    kind: PlacementPolicy
    listKind: PlacementPolicyList
    plural: placementpolicies
    shortNames:
    - ppol
    singular: placementpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      priority: 0
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      priority: 0
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 0
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Rules that bind a workspace and all below it.
        properties:
          apiVersion:
            description: The group and the version of this object's schema.
            type: string
          kind:
            description: The kind of this object.
            type: string
          metadata:
            type: object
          spec:
            description: What is asked for, or in a decision what was decided.
            properties:
              appliesTo:
                description: Whom the rules bind. The default is Placements.
                enum:
                - Placements
                - Targets
                type: string
              mode:
                description: Whether the rules change decisions. The default is Enforce.
                enum:
                - Enforce
                - Audit
                type: string
              placementSelector:
                description: The placements that are bound. The default is all. Tenants write these labels, so a hard rule uses none.
                nullable: true
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements. The requirements are ANDed.
                    items:
                      description: A label selector requirement is a selector that contains values, a key, and an operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          maxLength: 317
                          pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                          type: string
                        operator:
                          description: operator represents a key's relationship to a set of values. Valid operators are In, NotIn, Exists and DoesNotExist.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: values is an array of string values. If the operator is In or NotIn, the values array must be non-empty. If the operator is Exists or DoesNotExist, the values array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            maxLength: 63
                            pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need a value, and Exists and DoesNotExist take none
                        rule: (self.operator == 'In' || self.operator == 'NotIn') == (has(self.values) && size(self.values) > 0)
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^(|[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)$
                      type: string
                    description: matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels map is equivalent to an element of matchExpressions, whose key field is "key", the operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
              providers:
                description: On kcp, up to 256 providers that the placements in and below its workspace trust. `appliesTo`, `mode` and `placementSelector` must then have their defaults.
                items:
                  description: Trust in a provider, which can read the Secrets of what runs on its clusters.
                  properties:
                    path:
                      description: The provider's workspace.
                      maxLength: 1024
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                      type: string
                    revoked:
                      description: Whether the trust has been taken back. What runs there then moves, unless it has trust from elsewhere.
                      type: boolean
                    subtree:
                      description: Whether this is for the workspaces below that too.
                      type: boolean
                  required:
                  - path
                  type: object
                maxItems: 256
                type: array
              rules:
                description: Up to 64 rules, which run in order.
                items:
                  description: A CEL expression that admits, rejects or prefers clusters.
                  properties:
                    celExpression:
                      description: Up to 8 KiB of CEL over `target` (the cluster) and `placement` that gives a bool.
                      maxLength: 8192
                      type: string
                    effect:
                      description: What its result means. The default is Require.
                      enum:
                      - Require
                      - Forbid
                      - Prefer
                      type: string
                    enforce:
                      description: When a rule is enforced. The default is Always. A rule that reads load or `target.status` is always OnEntry.
                      enum:
                      - Always
                      - OnEntry
                      nullable: true
                      type: string
                    message:
                      description: What a rejection tells the tenant.
                      nullable: true
                      type: string
                    name:
                      description: The name by which rejections and errors refer to it.
                      minLength: 1
                      type: string
                    onViolation:
                      description: What happens to a running share that it rejects. The default is Migrate. Evict is refused with Prefer and with OnEntry.
                      enum:
                      - Migrate
                      - Evict
                      type: string
                    weight:
                      description: How much a Prefer rule counts, from 1 to 100. Prefer requires it, and the other effects refuse it.
                      format: int32
                      maximum: 100
                      minimum: 1
                      nullable: true
                      type: integer
                  required:
                  - celExpression
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: a Prefer rule needs a weight, and no other rule takes one
                    rule: (has(self.effect) && self.effect == 'Prefer') == has(self.weight)
                  - message: a rule that is Prefer or OnEntry cannot Evict
                    rule: "!has(self.onViolation) || self.onViolation != 'Evict' || !(has(self.effect) && self.effect == 'Prefer' || has(self.enforce) && self.enforce == 'OnEntry')"
                maxItems: 64
                type: array
            type: object
          status:
            default:
              observedGeneration: -1
            description: What berth observed.
            properties:
              conditions:
                description: Ready, Stalled if it is invalid, and for a policy Braked while its evictions are held.
                items:
                  description: One aspect of an object's state, with Kubernetes' meaning.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. If it is missing, that was long ago.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the object that this describes.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: Why, as one CamelCase word.
                      type: string
                    status:
                      description: True, False or Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, such as Ready.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation that the conditions describe.
                format: int64
                nullable: true
                type: integer
            type: object
        title: PlacementPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: placementpriorityclasses.placement.kcp.io
spec:
  group: placement.kcp.io
  names:
    categories:
    - berth
    kind: PlacementPriorityClass
    listKind: PlacementPriorityClassList
    plural: placementpriorityclasses
    shortNames:
    - ppc
    singular: placementpriorityclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.value
      name: Value
      priority: 0
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    - jsonPath: .spec.description
      name: Description
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A priority that placements can name. It counts only in berth's own workspace.
        properties:
          apiVersion:
            description: The group and the version of this object's schema.
            type: string
          kind:
            description: The kind of this object.
            type: string
          metadata:
            type: object
          spec:
            description: What is asked for, or in a decision what was decided.
            properties:
              description:
                description: When to use it, for people.
                nullable: true
                type: string
              preemptible:
                description: Whether its placements can be displaced. The default is true.
                nullable: true
                type: boolean
              preemptionPolicy:
                description: Whether its placements displace others. The default is PreemptLowerPriority.
                enum:
                - PreemptLowerPriority
                - Never
                type: string
              value:
                description: The priority. Higher is served first, and a placement without a class has 0.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              workspaces:
                description: The workspaces that may use it, with all below them. The default is all.
                items:
                  maxLength: 1024
                  pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                  type: string
                nullable: true
                type: array
            required:
            - value
            type: object
        title: PlacementPriorityClass
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: placementquotas.placement.kcp.io
spec:
  group: placement.kcp.io
  names:
    categories:
    - berth
    kind: PlacementQuota
    listKind: PlacementQuotaList
    plural: placementquotas
    shortNames:
    - pq
    singular: placementquota
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      priority: 0
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 0
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The most that a workspace and all below it may hold, on all clusters together.
        properties:
          apiVersion:
            description: The group and the version of this object's schema.
            type: string
          kind:
            description: The kind of this object.
            type: string
          metadata:
            type: object
          spec:
            description: What is asked for, or in a decision what was decided.
            properties:
              hard:
                additionalProperties:
                  maxItems: 0
                  maxProperties: 0
                  minItems: 1
                  minProperties: 1
                  minimum: 0
                  not:
                    enum:
                    - true
                    - false
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-preserve-unknown-fields: true
                description: The limits on requests. As in a ResourceQuota, `requests.cpu` means `cpu`. Giving both is an error, and so is `limits.cpu`.
                type: object
              namespace:
                description: Covers only the placements of this namespace.
                maxLength: 63
                nullable: true
                pattern: ^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)$
                type: string
              workspace:
                description: "The workspace that is covered, with all below it: the quota's own (the default) or one below that."
                maxLength: 1024
                nullable: true
                pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                type: string
            type: object
          status:
            default:
              observedGeneration: -1
            description: What berth observed.
            properties:
              conditions:
                description: Ready, Stalled if it is invalid, and for a policy Braked while its evictions are held.
                items:
                  description: One aspect of an object's state, with Kubernetes' meaning.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. If it is missing, that was long ago.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the object that this describes.
                      format: int64
                      nullable: true
                      type: integer
                    reason:
                      description: Why, as one CamelCase word.
                      type: string
                    status:
                      description: True, False or Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, such as Ready.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation that the conditions describe.
                format: int64
                nullable: true
                type: integer
            type: object
        title: PlacementQuota
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: publisheddecisions.placement.kcp.io
spec:
  group: placement.kcp.io
  names:
    categories:
    - berth
    kind: PublishedDecision
    listKind: PublishedDecisionList
    plural: publisheddecisions
    shortNames:
    - pubd
    singular: publisheddecision
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.placementRef.namespace
      name: Tenant
      priority: 0
      type: string
    - jsonPath: .spec.placementRef.name
      name: Placement
      priority: 0
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The clusters of one placement, in the shape that Argo CD's cluster decision generator reads.
        properties:
          apiVersion:
            description: The group and the version of this object's schema.
            type: string
          kind:
            description: The kind of this object.
            type: string
          metadata:
            type: object
          spec:
            description: What is asked for, or in a decision what was decided.
            properties:
              placementRef:
                description: The placement.
                nullable: true
                properties:
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                  uid:
                    description: Its uid, which tells it from a later placement of the same name.
                    nullable: true
                    type: string
                  workspace:
                    description: Its workspace. The default is root.
                    maxLength: 1024
                    pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(:[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$
                    type: string
                required:
                - name
                - namespace
                type: object
            type: object
          status:
            description: What berth observed.
            properties:
              decisions:
                description: The clusters, by workspace and name.
                items:
                  description: One cluster. Each field is a parameter of a template, and so is a string.
                  properties:
                    clusterName:
                      description: The cluster's name.
                      type: string
                    leaving:
                      description: "`true` if it has lost its share and is listed only for a while, and else `false`."
                      type: string
                    replicas:
                      description: The replicas that are to run there.
                      type: string
                    workspace:
                      description: The cluster's workspace.
                      type: string
                  required:
                  - clusterName
                  - leaving
                  - replicas
                  - workspace
                  type: object
                type: array
            required:
            - decisions
            type: object
        title: PublishedDecision
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: workloadkinds.placement.kcp.io
spec:
  group: placement.kcp.io
  names:
    categories:
    - berth
    kind: WorkloadKind
    listKind: WorkloadKindList
    plural: workloadkinds
    shortNames:
    - wk
    singular: workloadkind
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.group
      name: Group
      priority: 0
      type: string
    - jsonPath: .spec.kind
      name: Kind
      priority: 0
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Describes a custom kind, so that berth can count its pods and judge its status. It counts only in berth's own workspace.
        properties:
          apiVersion:
            description: The group and the version of this object's schema.
            type: string
          kind:
            description: The kind of this object.
            type: string
          metadata:
            type: object
          spec:
            description: What is asked for, or in a decision what was decided.
            properties:
              completed:
                description: Whether it has finished well. With this, the kind runs once and then frees its capacity, like a Job.
                nullable: true
                type: string
              failed:
                description: Whether it has failed. For a kind that has `completed`, that is final.
                nullable: true
                type: string
              group:
                description: The API group of the kind.
                type: string
              holdsData:
                description: Whether the object keeps data on its cluster, which pins it there. The default is that only its pods' volumes do.
                nullable: true
                type: string
              kind:
                description: The kind.
                type: string
              podSets:
                description: |-
                  Gives a list of pod sets. Each has a `name` and a `count`, and what one pod asks for: a pod `template`,
                  plain `requests`, and the resource requirements of further `containers`, all of which add up.
                type: string
              ready:
                description: Whether it runs as it should. The default is to go by the usual conditions and phases, and by its pods.
                nullable: true
                type: string
              refersTo:
                description: Gives the `group`, `kind` and `name` of another manifest, or nothing. `podSets` reads that as `referenced`.
                nullable: true
                type: string
              replicasPath:
                description: The JSON pointer of the count of replicas, such as `/spec/size`. With it, an object can be divided among clusters.
                nullable: true
                type: string
            required:
            - group
            - kind
            - podSets
            type: object
        title: WorkloadKind
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-controller
  namespace: berth-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-controller
  namespace: berth-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - berth-controller
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - placement.kcp.io
  resources:
  - placementdecisions
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-controller
  namespace: berth-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: berth-controller
subjects:
- kind: ServiceAccount
  name: berth-controller
  namespace: berth-system
---
apiVersion: v1
kind: Namespace
metadata:
  name: berth-revisions
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-controller
  namespace: berth-revisions
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-controller
  namespace: berth-revisions
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: berth-controller
subjects:
- kind: ServiceAccount
  name: berth-controller
  namespace: berth-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-controller
rules:
- apiGroups:
  - workload.kcp.io
  resources:
  - synctargets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - workload.kcp.io
  resources:
  - workloads
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - placement.kcp.io
  resources:
  - workloadplacements
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - placement.kcp.io
  resources:
  - targetallocations
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - placement.kcp.io
  resources:
  - placementpolicies
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - placement.kcp.io
  resources:
  - placementquotas
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - placement.kcp.io
  resources:
  - placementpriorityclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - placement.kcp.io
  resources:
  - workloadkinds
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - placement.kcp.io
  resources:
  - workloadplacements/status
  verbs:
  - patch
- apiGroups:
  - workload.kcp.io
  resources:
  - workloads/status
  verbs:
  - patch
- apiGroups:
  - workload.kcp.io
  resources:
  - synctargets/status
  verbs:
  - patch
- apiGroups:
  - placement.kcp.io
  resources:
  - placementpolicies/status
  verbs:
  - patch
- apiGroups:
  - placement.kcp.io
  resources:
  - placementquotas/status
  verbs:
  - patch
- apiGroups:
  - placement.kcp.io
  resources:
  - publisheddecisions
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - multicluster.x-k8s.io
  resources:
  - placementdecisions
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - placement.kcp.io
  resources:
  - workloadplacements
  verbs:
  - patch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - workloadplacements.placement.kcp.io
  - workloads.workload.kcp.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - argoproj.io
  resources:
  - applications
  - applicationsets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: berth-controller
subjects:
- kind: ServiceAccount
  name: berth-controller
  namespace: berth-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-controller-delivery
rules:
- apiGroups:
  - placement.kcp.io
  resources:
  - targetallocations
  verbs:
  - create
  - update
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-controller-profiles
rules:
- apiGroups:
  - multicluster.x-k8s.io
  resources:
  - clusterprofiles
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - workload.kcp.io
  resources:
  - synctargets
  verbs:
  - create
  - patch
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: berth-view
rules:
- apiGroups:
  - placement.kcp.io
  resources:
  - workloadplacements
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - workload.kcp.io
  resources:
  - workloads
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - workload.kcp.io
  resources:
  - synctargets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - placement.kcp.io
  resources:
  - placementpolicies
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - placement.kcp.io
  resources:
  - placementquotas
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - placement.kcp.io
  resources:
  - placementpriorityclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - placement.kcp.io
  resources:
  - workloadkinds
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - placement.kcp.io
  resources:
  - placementdecisions
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - placement.kcp.io
  resources:
  - targetallocations
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - placement.kcp.io
  resources:
  - publisheddecisions
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - placement.kcp.io
  resources:
  - workloadplacements/status
  verbs:
  - get
- apiGroups:
  - placement.kcp.io
  resources:
  - workloadplacements/scale
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  name: berth-edit
rules:
- apiGroups:
  - placement.kcp.io
  resources:
  - workloadplacements
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - workload.kcp.io
  resources:
  - workloads
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - placement.kcp.io
  resources:
  - workloadplacements/scale
  verbs:
  - update
  - patch
---
apiVersion: v1
kind: Namespace
metadata:
  name: berth-content
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-syncer
  namespace: berth-content
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-controller
  namespace: berth-content
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - create
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-controller
  namespace: berth-content
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: berth-controller
subjects:
- kind: ServiceAccount
  name: berth-controller
  namespace: berth-system
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-keep-orphan-finalizer
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: has(oldObject.metadata.finalizers) && 'orphan' in oldObject.metadata.finalizers
    name: was-being-orphaned
  - expression: has(object.metadata.finalizers) && 'berth.dev/workloads' in object.metadata.finalizers
    name: has-workloads
  matchConstraints:
    resourceRules:
    - apiGroups:
      - placement.kcp.io
      apiVersions:
      - "*"
      operations:
      - UPDATE
      resources:
      - workloadplacements
  validations:
  - expression: "'orphan' in object.metadata.finalizers || (has(object.spec) && has(object.spec.deletionPolicy) && object.spec.deletionPolicy == 'Orphan')"
    message: the finalizer orphan must stay until berth's controller has seen it and has set spec.deletionPolicy to Orphan, or else the workloads would be deleted
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-keep-orphan-finalizer
spec:
  policyName: berth-keep-orphan-finalizer
  validationActions:
  - Deny
