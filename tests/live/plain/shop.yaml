# Several workloads, with a Secret and a ConfigMap that no placement names.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {part-of: shop}
spec:
  replicas: 6
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: example.com/web:1
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: database}
          resources:
            requests: {cpu: 500m}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cache
  labels: {part-of: shop}
spec:
  serviceName: cache
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      containers:
        - name: cache
          image: example.com/cache:1
          resources:
            requests: {cpu: 500m}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  labels: {part-of: shop}
spec:
  selector: {app: web}
  ports:
    - port: 80
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  GREETING: hello
---
apiVersion: v1
kind: Secret
metadata:
  name: database
stringData:
  PASSWORD: correct-horse-battery
---
apiVersion: placement.kcp.io/v1alpha1
kind: WorkloadPlacement
metadata:
  name: shop
spec:
  workloadSelector:
    matchLabels: {part-of: shop}
  scaleTarget: {kind: Deployment, name: web}
  division: {mode: Even}
