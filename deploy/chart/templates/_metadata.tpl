{{- define "narthex.chart" -}}
{{ print .Chart.Name "-" .Chart.Version | replace "+" "_" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "narthex.releaseSelector" -}}
app.kubernetes.io/name: {{ include "narthex.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes root and a component. */}}
{{- define "narthex.selectorOf" -}}
{{ include "narthex.releaseSelector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "narthex.selector" -}}
{{ include "narthex.selectorOf" (list . "controller") }}
{{- end }}

{{- define "narthex.releaseLabels" -}}
{{- $labels := dict
  "app.kubernetes.io/managed-by" .Release.Service
  "app.kubernetes.io/part-of" (include "narthex.name" .)
  "app.kubernetes.io/version" .Chart.AppVersion
  "helm.sh/chart" (include "narthex.chart" .)
}}
{{- include "narthex.merged" (list $labels (include "narthex.releaseSelector" . | fromYaml) .Values.commonLabels) }}
{{- end }}

{{/* Takes root, a component, and maps of more labels. */}}
{{- define "narthex.labels" -}}
{{- $own := include "narthex.releaseLabels" (first .) | fromYaml }}
{{- $_ := set $own "app.kubernetes.io/component" (index . 1) }}
{{- include "narthex.merged" (prepend (slice . 2) $own) }}
{{- end }}

{{/* Takes root and name, and any of component, namespace, isGlobal, labels and annotations. */}}
{{- define "narthex.metadata" -}}
metadata:
  name: {{ .name }}
  {{- if not .isGlobal }}
  namespace: {{ .namespace | default (include "narthex.namespace" .root) }}
  {{- end }}
  labels: {{- include "narthex.labels" (list .root (.component | default "controller") .labels) | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- include "narthex.texts" . | trim | nindent 4 }}
  {{- end }}
{{- end }}
