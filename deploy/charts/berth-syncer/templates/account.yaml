{{- if ne .Release.Namespace "berth-system" }}
{{- fail "the syncer keeps its credentials in berth-system: give --namespace berth-system" }}
{{- end }}
{{- if .Values.rbac.create }}
{{ .Files.Get "generated/account.yaml" }}
{{- end }}
