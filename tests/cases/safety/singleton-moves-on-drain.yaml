# A drain says that the unreachable cluster has stopped.
# args: --drain a
# expect: {"name": "billing", "phase": "Scheduled", "clusters": {"b": 1}}
apiVersion: workload.kcp.io/v1alpha1
kind: SyncTarget
metadata: {name: a}
status:
  availableResources: {cpu: '100', memory: 400Gi}
  phase: NotReady
  conditions:
  - {type: Ready, status: 'False', reason: HeartbeatMissed, message: '', lastTransitionTime: '2025-12-31T21:00:00Z'}
---
apiVersion: workload.kcp.io/v1alpha1
kind: SyncTarget
metadata: {name: b}
status:
  availableResources: {cpu: '100', memory: 400Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: billing}
spec:
  schedule: 0 * * * *
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          containers:
          - name: app
            image: example/app:1
            resources:
              requests: {cpu: '1'}
---
apiVersion: placement.kcp.io/v1alpha1
kind: WorkloadPlacement
metadata: {name: billing}
spec:
  workloadSelector: {}
---
apiVersion: placement.kcp.io/v1alpha1
kind: PlacementDecision
metadata: {name: billing}
spec:
  clusters:
  - {clusterName: a, replicas: 1}
