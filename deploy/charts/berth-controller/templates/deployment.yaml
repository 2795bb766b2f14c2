{{- $secret := .Values.hub.kubeconfigSecret }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "berth.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{ merge (include "berth.labels" . | fromYaml) (.Values.podLabels | default dict) | toJson }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- if $secret }}
      serviceAccountName: {{ print .Release.Name "-kubeconfig" | quote }}
      {{- else }}
      serviceAccountName: berth-controller
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      {{- range $field, $value := pick .Values "imagePullSecrets" "affinity" "nodeSelector" "tolerations" "priorityClassName" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      # Unlike a spread constraint, this also parts the pods on nodes that have no zone.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
            - weight: 100
              podAffinityTerm:
                topologyKey: {{ . }}
                labelSelector:
                  matchLabels: {{- include "berth.labels" $ | nindent 20 }}
            {{- end }}
      {{- end }}
      containers:
        - name: controller
          image: "{{ required `the image is required: give --set image.repository=REGISTRY/NAME, built from deploy/Containerfile` .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          command: [berth-controller]
          args:
            - --health-probe-bind-address=:8081
            - --metrics-bind-address=:8080
            {{- if $secret }}
            - {{ print "--kubeconfig-secret=" $secret | quote }}
            - --kubeconfig=/etc/berth/kubeconfig
            {{- end }}
            {{- range .Values.publishNamespaces }}
            - {{ print "--publish-namespace=" . | quote }}
            {{- end }}
            {{- range .Values.clusterProfiles }}
            - {{ print "--cluster-profiles=" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- if $secret }}
          volumeMounts:
            - {name: hub, mountPath: /etc/berth, readOnly: true}
      volumes:
        - name: hub
          secret: {secretName: {{ quote $secret }}}
      {{- end }}
