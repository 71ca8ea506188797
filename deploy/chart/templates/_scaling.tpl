{{/* Takes an autoscaler's values, with name for its Deployment and more for further metrics. */}}
{{- define "narthex.autoscaler" -}}
scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ .name }}}
minReplicas: {{ .minReplicas }}
maxReplicas: {{ .maxReplicas }}
{{- include "narthex.given" (list . "behavior") }}
metrics:
  {{- range list (list "memory" .targetMemoryUtilizationPercentage) (list "cpu" .targetCPUUtilizationPercentage) }}
  {{- if last . }}
  - type: Resource
    resource:
      name: {{ first . }}
      target: {type: Utilization, averageUtilization: {{ last . }}}
  {{- end }}
  {{- end }}
  {{- with .more }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{/* Takes a workload's values. */}}
{{- define "narthex.budget" -}}
{{- if include "narthex.text" .maxUnavailable -}}
maxUnavailable: {{ .maxUnavailable }}
{{- else if .minAvailable -}}
minAvailable: {{ .minAvailable }}
{{- end }}
{{- include "narthex.given" (list . "unhealthyPodEvictionPolicy") }}
{{- end }}

{{/* The key of the values that set the number of replicas: autoscaling, keda, or nothing. Both cancel out. */}}
{{- define "narthex.scaler" -}}
{{- with .Values.controller }}
{{- if and .autoscaling.enabled (not .keda.enabled) }}autoscaling{{ end }}
{{- if and .keda.enabled (not .autoscaling.enabled) }}keda{{ end }}
{{- end }}
{{- end }}
