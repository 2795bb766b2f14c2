# Three clusters of two providers, on two kcp shards.
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata:
  name: metal
  annotations: {core.kcp.io/shard: alpha}
---
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata:
  name: cloud
  annotations: {core.kcp.io/shard: beta}
---
apiVersion: workload.kcp.io/v1alpha1
kind: SyncTarget
metadata:
  name: fra
  labels: {jurisdiction: eu}
  annotations: {berth.dev/workspace: "root:metal"}
status:
  availableResources: {cpu: "32", memory: 128Gi}
  allocatedResources: {cpu: "26", memory: 64Gi}
---
apiVersion: workload.kcp.io/v1alpha1
kind: SyncTarget
metadata:
  name: dub
  labels: {jurisdiction: eu}
  annotations: {berth.dev/workspace: "root:cloud"}
status:
  availableResources: {cpu: "32", memory: 128Gi}
  allocatedResources: {cpu: "16", memory: 64Gi}
---
apiVersion: workload.kcp.io/v1alpha1
kind: SyncTarget
metadata:
  name: iad
  labels: {jurisdiction: us}
  annotations: {berth.dev/workspace: "root:cloud"}
status:
  availableResources: {cpu: "32", memory: 128Gi}
---
# The tenant. With no policy it goes to iad, the emptiest.
apiVersion: tenancy.kcp.io/v1alpha1
kind: Workspace
metadata:
  name: cards
  annotations: {berth.dev/workspace: "root:bank", core.kcp.io/shard: alpha}
---
apiVersion: placement.kcp.io/v1alpha1
kind: WorkloadPlacement
metadata:
  name: ledger
  annotations: {berth.dev/workspace: "root:bank:cards"}
spec:
  replicas: 2
  resourceRequirements:
    requests: {cpu: "1", memory: 2Gi}
