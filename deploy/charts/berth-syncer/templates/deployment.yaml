{{- $target := required "give --set target=NAME, the name that was given to `berth join`" .Values.target }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth-syncer
  namespace: berth-system
  labels: {app.kubernetes.io/name: berth-syncer}
spec:
  # Two syncers of one target would undo each other's work.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: berth-syncer}
  template:
    metadata:
      labels: {{ merge (dict "app.kubernetes.io/name" "berth-syncer") (.Values.podLabels | default dict) | toJson }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: berth-syncer
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      {{- range $field, $value := pick .Values "imagePullSecrets" "affinity" "nodeSelector" "tolerations" "priorityClassName" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
        - name: syncer
          image: "{{ required `the image is required: give --set image.repository=REGISTRY/NAME, built from deploy/Containerfile` .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          command: [berth-syncer]
          args:
            - {{ print "--target=" $target | quote }}
            - --hub-kubeconfig=/etc/berth/kubeconfig
            - --health-probe-bind-address=:8081
            - --metrics-bind-address=:8080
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
          volumeMounts:
            - {name: hub, mountPath: /etc/berth, readOnly: true}
      volumes:
        # The syncer renews the token in this Secret, so the chart does not own it.
        - name: hub
          secret: {secretName: berth-hub}
