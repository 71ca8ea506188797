{{- if .Values.controller.enabled }}
{{- $c := .Values.controller }}
{{- $isDeployment := eq $c.kind "Deployment" }}
{{- $strategy := ternary "strategy" "updateStrategy" $isDeployment }}
apiVersion: apps/v1
kind: {{ $c.kind }}
{{ include "narthex.metadata" (dict "root" . "name" (include "narthex.controller" .) "labels" $c.labels "annotations" $c.annotations) }}
spec:
  selector:
    matchLabels: {{- include "narthex.selector" . | nindent 6 }}
  {{- if and $isDeployment (not (include "narthex.scaler" .)) }}
  replicas: {{ $c.replicaCount }}
  {{- end }}
  {{- if and $isDeployment $c.progressDeadlineSeconds }}
  progressDeadlineSeconds: {{ $c.progressDeadlineSeconds }}
  {{- end }}
  revisionHistoryLimit: {{ .Values.revisionHistoryLimit }}
  minReadySeconds: {{ $c.minReadySeconds }}
  {{- if $c.updateStrategy }}
  {{ $strategy }}: {{- toYaml $c.updateStrategy | nindent 4 }}
  {{- else if not (include "narthex.isMoved" .) }}
  {{ $strategy }}:
    {{- if or $c.hostNetwork (include "narthex.hasHostPorts" .) }}
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
    {{- end }}
  {{- end }}
  template: {{- include "narthex.pod" . | nindent 4 }}
{{- end }}
