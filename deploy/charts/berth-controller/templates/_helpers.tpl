{{- define "berth.labels" -}}
app.kubernetes.io/name: berth-controller
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}
