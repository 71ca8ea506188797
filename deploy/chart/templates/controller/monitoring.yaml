{{- if .Values.controller.enabled }}
{{- $name := include "narthex.controller" . }}
{{- with .Values.controller.metrics }}
{{- if .enabled }}
{{- $portName := .portName }}
{{- /* Without honorLabels, Prometheus gives this name to the label that holds an Ingress's namespace. */}}
{{- $label := and .serviceMonitor.enabled (not .serviceMonitor.honorLabels) "exported_namespace" | default "namespace" }}
{{- if .service.enabled }}
apiVersion: v1
kind: Service
{{ include "narthex.metadata" (dict "root" $ "name" (print $name "-metrics") "labels" .service.labels "annotations" .service.annotations) }}
spec:
  {{- include "narthex.given" (list .service "type" "clusterIP" "externalIPs" "externalTrafficPolicy" "loadBalancerIP" "loadBalancerSourceRanges") | trim | nindent 2 }}
  selector: {{- include "narthex.selector" $ | nindent 4 }}
  ports:
    - name: {{ $portName }}
      port: {{ .service.servicePort }}
      protocol: TCP
      targetPort: {{ $portName }}
      {{- with and (ne .service.type "ClusterIP") .service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
{{- end }}
{{- if .serviceMonitor.enabled }}
{{- with .serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "narthex.metadata" (dict "root" $ "name" $name "namespace" .namespace "labels" .additionalLabels "annotations" .annotations) }}
spec:
  namespaceSelector: {{- .namespaceSelector | default (dict "matchNames" (list (include "narthex.namespace" $))) | toYaml | nindent 4 }}
  selector:
    matchLabels: {{- include "narthex.selector" $ | nindent 6 }}
  {{- include "narthex.given" (list . "jobLabel" "targetLabels" "labelLimit" "labelNameLengthLimit" "labelValueLengthLimit" "sampleLimit" "targetLimit") | trim | nindent 2 }}
  endpoints:
    - port: {{ $portName }}
      interval: {{ .scrapeInterval }}
      {{- include "narthex.given" (list . "scrapeTimeout" "honorLabels" "relabelings" "metricRelabelings") | trim | nindent 6 }}
{{- end }}
{{- end }}
{{- if .prometheusRule.enabled }}
{{- with .prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "narthex.metadata" (dict "root" $ "name" $name "namespace" .namespace "labels" .additionalLabels "annotations" .annotations) }}
spec:
  {{- with .rules }}
  groups:
    - name: {{ include "narthex.name" $ }}
      rules: {{- toYaml . | nindent 8 }}
  {{- else }}
  {{- regexReplaceAll `\bnamespace\b` ($.Files.Get "files/alerts.yaml") $label | fromYaml | toYaml | nindent 2 }}
  {{- end }}
{{- end }}
{{- end }}
{{- if .dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "narthex.metadata" (dict "root" $ "name" (print $name "-dashboard") "labels" .dashboard.labels) }}
data:
  narthex.json: {{ regexReplaceAll `\bnamespace\b` ($.Files.Get "files/dashboard.json") $label | fromJson | toJson | quote }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
