# berth divides six replicas between two clusters, and Argo CD deploys a chart to each.
# The controller needs --publish-namespace argocd. Apply this with kubectl: `berth apply` would take
# the ApplicationSet for a manifest to deliver. Apply the placement first, as docs/tasks/argo-cd.md does:
# an ApplicationSet that finds no copy waits three minutes before it looks again.
apiVersion: placement.kcp.io/v1alpha1
kind: WorkloadPlacement
metadata:
  name: web
  namespace: shop
  labels: {app.kubernetes.io/component: placement}
spec:
  replicas: 6
  division: {mode: Even}
  constraints: {maxClusters: 2}
  clusterSelector: {matchLabels: {env: prod}}
  publish: [{format: ArgoCD, namespace: argocd}]
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: web
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - clusterDecisionResource:
        configMapRef: berth-decisions
        name: shop.web
        # Each step of a move waits for the next look at the copy.
        requeueAfterSeconds: 30
  template:
    metadata:
      name: web-{{.clusterName}}
    spec:
      project: default
      source:
        repoURL: https://git.example.com/shop.git
        path: charts/web
        helm:
          parameters: [{name: replicaCount, value: "{{.replicas}}"}]
      destination:
        server: "{{.server}}"
        namespace: shop
      syncPolicy:
        automated: {prune: true}
        syncOptions: [CreateNamespace=true]
