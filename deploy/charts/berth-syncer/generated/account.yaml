# Generated from berth's code. Do not edit it: CONTRIBUTING.md says how to rewrite it.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-syncer
  namespace: berth-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-syncer
rules:
- apiGroups:
  - "*"
  resources:
  - "*"
  verbs:
  - "*"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-syncer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: berth-syncer
subjects:
- kind: ServiceAccount
  name: berth-syncer
  namespace: berth-system
