# Lets Argo CD's cluster decision generator read berth's decisions. It belongs in Argo CD's namespace:
#   kubectl -n argocd apply -f deploy/argocd/generator.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth-decisions
data:
  apiVersion: placement.kcp.io/v1alpha1
  # The generator wants the name of the resource here.
  kind: publisheddecisions
  statusListKey: decisions
  matchKey: clusterName
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-decisions
rules:
  - apiGroups: [placement.kcp.io]
    resources: [publisheddecisions]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-decisions
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: berth-decisions
subjects:
  - kind: ServiceAccount
    name: argocd-applicationset-controller
