{{- if not .Values.hub.kubeconfigSecret }}
{{- if ne .Release.Namespace "berth-system" }}
{{- fail "the controller's account is in berth-system: give --namespace berth-system, or set hub.kubeconfigSecret" }}
{{- end }}
{{- /* The CRDs are not in crds/, because helm never upgrades those. */}}
{{- if .Values.hub.init }}
{{ .Files.Get "generated/hub.yaml" }}
{{- if .Values.clusterProfiles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-controller-profiles
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-controller-profiles}
subjects: [{kind: ServiceAccount, namespace: berth-system, name: berth-controller}]
{{- end }}
{{- end }}
{{- end }}
