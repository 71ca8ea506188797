{{- if .Values.controller.enabled }}
{{- $c := .Values.controller }}
{{- $isDeployment := eq $c.kind "Deployment" }}
apiVersion: apps/v1
kind: {{ $c.kind }}
{{ include "narthex.metadata" (dict "root" . "labels" $c.labels "annotations" $c.annotations) }}
spec:
  selector:
    matchLabels: {{- include "narthex.selector" . | nindent 6 }}
  {{- if and $isDeployment (not $c.autoscaling.enabled) }}
  replicas: {{ $c.replicaCount }}
  {{- end }}
  minReadySeconds: {{ $c.minReadySeconds }}
  {{ ternary "strategy" "updateStrategy" $isDeployment }}:
    {{- if $c.updateStrategy }}
    {{- toYaml $c.updateStrategy | nindent 4 }}
    {{- else if or $c.hostNetwork (include "narthex.hasHostPorts" .) }}
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
    {{- end }}
  template: {{- include "narthex.pod" . | nindent 4 }}
{{- if and $isDeployment $c.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "narthex.metadata" (dict "root" .) }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "narthex.name" . }}}
  {{- include "narthex.given" (list $c.autoscaling "minReplicas" "maxReplicas" "behavior") | trim | nindent 2 }}
  metrics:
    {{- range $resource, $target := dict "cpu" $c.autoscaling.targetCPUUtilizationPercentage "memory" $c.autoscaling.targetMemoryUtilizationPercentage }}
    {{- if $target }}
    - type: Resource
      resource:
        name: {{ $resource }}
        target: {type: Utilization, averageUtilization: {{ $target }}}
    {{- end }}
    {{- end }}
    {{- with $c.autoscalingTemplate }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
{{- /* With a single replica, a budget would block every drain of its node. */}}
{{- if and $isDeployment (gt (ternary $c.autoscaling.minReplicas $c.replicaCount $c.autoscaling.enabled | int) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "narthex.metadata" (dict "root" .) }}
spec:
  selector:
    matchLabels: {{- include "narthex.selector" . | nindent 6 }}
  {{- if toString $c.maxUnavailable }}
  maxUnavailable: {{ $c.maxUnavailable }}
  {{- else }}
  minAvailable: {{ $c.minAvailable }}
  {{- end }}
{{- end }}
{{- end }}
