{{- if .Values.controller.enabled }}
{{- with .Values.controller.metrics }}
{{- if .enabled }}
apiVersion: v1
kind: Service
{{ include "narthex.metadata" (dict "root" $ "suffix" "-metrics" "labels" .service.labels "annotations" .service.annotations) }}
spec:
  selector: {{- include "narthex.selector" $ | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .port }}, targetPort: metrics}
{{- if .serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "narthex.metadata" (dict "root" $ "namespace" .serviceMonitor.namespace "labels" .serviceMonitor.additionalLabels) }}
spec:
  namespaceSelector:
    matchNames: [{{ $.Release.Namespace }}]
  selector:
    matchLabels: {{- include "narthex.selector" $ | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .serviceMonitor.scrapeInterval }}
      {{- include "narthex.given" (list .serviceMonitor "honorLabels" "relabelings" "metricRelabelings") | trim | nindent 6 }}
{{- end }}
{{- if .prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "narthex.metadata" (dict "root" $ "namespace" .prometheusRule.namespace "labels" .prometheusRule.additionalLabels) }}
spec:
  {{- with .prometheusRule.rules }}
  groups:
    - name: narthex
      rules: {{- toYaml . | nindent 8 }}
  {{- else }}
  {{- $.Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
  {{- end }}
{{- end }}
{{- if .dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "narthex.metadata" (dict "root" $ "suffix" "-dashboard" "labels" .dashboard.labels) }}
data:
  narthex.json: {{ $.Files.Get "files/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
{{- else if or .serviceMonitor.enabled .prometheusRule.enabled .dashboard.enabled }}
{{- fail "Set controller.metrics.enabled too, as there would be nothing to monitor" }}
{{- end }}
{{- end }}
{{- end }}
