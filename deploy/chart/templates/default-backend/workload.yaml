{{- $b := .Values.defaultBackend }}
{{- if $b.enabled }}
{{- $own := dict "root" . "component" "default-backend" "labels" $b.labels }}
{{- $registry := ((.Values.global).image).registry | default "registry.k8s.io" }}
{{- if $b.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
{{ include "narthex.metadata" (set $own "name" (include "narthex.defaultBackend.serviceAccount" .)) }}
automountServiceAccountToken: {{ $b.serviceAccount.automountServiceAccountToken }}
{{- end }}
{{- range $b.extraConfigMaps }}
---
apiVersion: v1
kind: ConfigMap
{{ include "narthex.metadata" (dict "root" $ "name" .name "component" "default-backend" "labels" (include "narthex.merged" (list $b.labels .labels) | fromYaml)) }}
{{- with .data }}
data: {{- include "narthex.texts" . | trim | nindent 2 }}
{{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "narthex.metadata" (set $own "name" (include "narthex.defaultBackend" .)) }}
spec:
  selector:
    matchLabels: {{- include "narthex.selectorOf" (list . "default-backend") | nindent 6 }}
  {{- if not $b.autoscaling.enabled }}
  replicas: {{ $b.replicaCount }}
  {{- end }}
  revisionHistoryLimit: {{ .Values.revisionHistoryLimit }}
  minReadySeconds: {{ $b.minReadySeconds }}
  {{- with $b.updateStrategy }}
  strategy: {{- toYaml . | nindent 4 }}
  {{- end }}
  template:
    metadata:
      labels: {{- include "narthex.labels" (list . "default-backend" $b.labels $b.podLabels) | nindent 8 }}
      {{- with $b.podAnnotations }}
      annotations: {{- include "narthex.texts" . | trim | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "narthex.defaultBackend.serviceAccount" . }}
      automountServiceAccountToken: {{ $b.serviceAccount.automountServiceAccountToken }}
      terminationGracePeriodSeconds: 60
      {{- include "narthex.given" (list .Values "imagePullSecrets") | trim | nindent 6 }}
      {{- include "narthex.given" (list $b "nodeSelector" "tolerations" "priorityClassName" "runtimeClassName") | trim | nindent 6 }}
      {{- with include "narthex.given" (list $b "affinity" "topologySpreadConstraints") }}
      {{- tpl . $ | trim | nindent 6 }}
      {{- end }}
      {{- with $b.podSecurityContext }}
      securityContext: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $b.extraVolumes }}
      volumes: {{- tpl (toYaml .) $ | nindent 8 }}
      {{- end }}
      containers:
        - name: {{ include "narthex.name" . }}-default-backend
          image: {{ include "narthex.reference" (list $b.image $registry "latest") | quote }}
          imagePullPolicy: {{ $b.image.pullPolicy }}
          {{- with $b.extraArgs }}
          args: {{- include "narthex.flags" . | trim | nindent 12 }}
          {{- end }}
          {{- with $b.extraEnvs }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: http, containerPort: {{ $b.port }}, protocol: TCP}
          {{- range $name, $probe := pick $b "livenessProbe" "readinessProbe" }}
          {{ $name }}:
            httpGet: {path: /healthz, port: {{ $b.port }}, scheme: HTTP}
            {{- range $key, $value := pick $probe "initialDelaySeconds" "periodSeconds" "timeoutSeconds" "successThreshold" "failureThreshold" }}
            {{ $key }}: {{ $value }}
            {{- end }}
          {{- end }}
          {{- include "narthex.given" (list $b "resources") | trim | nindent 10 }}
          securityContext:
            {{- with $b.containerSecurityContext }}
            {{- toYaml . | nindent 12 }}
            {{- else }}
            {{- include "narthex.securityContextOf" $b.image | trim | nindent 12 }}
            capabilities: {drop: [ALL]}
            {{- end }}
          {{- with $b.extraVolumeMounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
{{- end }}
