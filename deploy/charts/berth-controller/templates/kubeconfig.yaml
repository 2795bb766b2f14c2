{{- with .Values.hub.kubeconfigSecret }}
{{- /* The controller renews its token for the hub, and keeps it in this Secret for its next start. */}}
{{- $name := print $.Release.Name "-kubeconfig" | quote }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ quote . }}], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, namespace: {{ $.Release.Namespace | quote }}, name: {{ $name }}}]
{{- end }}
