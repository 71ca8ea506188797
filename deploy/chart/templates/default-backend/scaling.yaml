{{- $b := .Values.defaultBackend }}
{{- if $b.enabled }}
{{- $name := include "narthex.defaultBackend" . }}
{{- $own := dict "root" . "name" $name "component" "default-backend" "labels" $b.labels }}
{{- $fewest := $b.replicaCount }}
{{- if $b.autoscaling.enabled }}
{{- $fewest = $b.autoscaling.minReplicas }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "narthex.metadata" (merge (dict "annotations" $b.autoscaling.annotations) $own) }}
spec: {{- include "narthex.autoscaler" (merge (dict "name" $name) $b.autoscaling) | nindent 2 }}
{{- end }}
{{- if gt (int $fewest) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "narthex.metadata" $own }}
spec:
  selector:
    matchLabels: {{- include "narthex.selectorOf" (list . "default-backend") | nindent 6 }}
  {{- include "narthex.budget" $b | nindent 2 }}
{{- end }}
{{- end }}
