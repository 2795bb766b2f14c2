# The application: ordinary manifests, and a placement that divides it over the fleet.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app: web}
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
          image: example.com/shop/web:1.4.2
          envFrom:
            - configMapRef: {name: web}
            - secretRef: {name: web}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  labels: {app: web}
spec:
  selector: {app: web}
  ports:
    - {port: 80, targetPort: 8080}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  DATABASE_HOST: db.shop.example.com
---
apiVersion: v1
kind: Secret
metadata:
  name: web
stringData:
  DATABASE_PASSWORD: only-a-demo
---
apiVersion: placement.kcp.io/v1alpha1
kind: WorkloadPlacement
metadata:
  name: web
spec:
  workloadSelector:
    matchLabels: {app: web}
  clusterSelector:
    matchLabels: {env: prod}
  division: {mode: Even}
