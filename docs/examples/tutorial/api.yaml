apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: tutorial}
spec:
  replicas: 4
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - name: api
          image: example.com/api:1.0
          envFrom:
            - secretRef: {name: api}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
---
apiVersion: v1
kind: Secret
metadata: {name: api, namespace: tutorial}
stringData: {TOKEN: only-a-tutorial}
---
apiVersion: placement.kcp.io/v1alpha1
kind: WorkloadPlacement
metadata: {name: api, namespace: tutorial}
spec:
  workloads:
    - {kind: Deployment, name: api}
  division: {mode: Even}
  constraints:
    minClusters: 2
    maxClusters: 2
