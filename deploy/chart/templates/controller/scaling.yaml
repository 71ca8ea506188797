{{- $c := .Values.controller }}
{{- if and $c.enabled (eq $c.kind "Deployment") }}
{{- $name := include "narthex.controller" . }}
{{- $own := dict "root" . "name" $name "labels" $c.labels }}
{{- $scaler := include "narthex.scaler" . }}
{{- if eq $scaler "autoscaling" }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "narthex.metadata" (merge (dict "annotations" $c.autoscaling.annotations) $own) }}
spec: {{- include "narthex.autoscaler" (merge (dict "name" $name "more" $c.autoscalingTemplate) $c.autoscaling) | nindent 2 }}
{{- else if eq $scaler "keda" }}
{{- with $c.keda }}
apiVersion: {{ .apiVersion }}
kind: ScaledObject
{{ include "narthex.metadata" (merge (dict "annotations" (.scaledObject).annotations) $own) }}
spec:
  scaleTargetRef:
    {{ eq .apiVersion "keda.k8s.io/v1alpha1" | ternary "deploymentName" "name" }}: {{ $name }}
  pollingInterval: {{ .pollingInterval }}
  cooldownPeriod: {{ .cooldownPeriod }}
  minReplicaCount: {{ .minReplicas }}
  maxReplicaCount: {{ .maxReplicas }}
  {{- with .fallback }}
  fallback:
    failureThreshold: {{ .failureThreshold | default 3 }}
    replicas: {{ .replicas | default $c.keda.maxReplicas }}
  {{- end }}
  triggers: {{- toYaml .triggers | nindent 4 }}
  advanced:
    restoreToOriginalReplicaCount: {{ .restoreToOriginalReplicaCount }}
    {{- with .behavior }}
    horizontalPodAutoscalerConfig:
      behavior: {{- toYaml . | nindent 8 }}
    {{- end }}
{{- end }}
{{- end }}
{{- /* With a single replica, a budget would block every drain of its node. */}}
{{- $fewest := $c.replicaCount }}
{{- with $scaler }}{{ $fewest = (get $c .).minReplicas }}{{ end }}
{{- if gt (int $fewest) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "narthex.metadata" (merge (dict "annotations" $c.annotations) $own) }}
spec:
  selector:
    matchLabels: {{- include "narthex.selector" . | nindent 6 }}
  {{- include "narthex.budget" $c | nindent 2 }}
{{- end }}
{{- end }}
