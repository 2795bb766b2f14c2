{{- if not .Values.hub.kubeconfigSecret }}
{{- if ne .Release.Namespace "berth-system" }}
{{- fail "the controller's account is in berth-system: give --namespace berth-system, or set hub.kubeconfigSecret" }}
{{- end }}
{{- /* The CRDs are not in crds/, because helm never upgrades those. */}}
{{- if .Values.hub.init }}
{{ .Files.Get "generated/hub.yaml" }}
{{- end }}
{{- end }}
