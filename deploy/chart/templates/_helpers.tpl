{{/* Short enough for the suffixes that other names add. */}}
{{- define "narthex.name" -}}
{{- $joined := ternary .Release.Name (printf "%s-narthex" .Release.Name) (contains "narthex" .Release.Name) -}}
{{- .Values.fullnameOverride | default $joined | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "narthex.selector" -}}
app.kubernetes.io/name: narthex
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: controller
{{- end }}

{{- define "narthex.labels" -}}
{{ include "narthex.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- with .Values.commonLabels }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* Takes root, and any of suffix, name, namespace, isGlobal, labels and annotations. */}}
{{- define "narthex.metadata" -}}
metadata:
  name: {{ .name | default (print (include "narthex.name" .root) (.suffix | default "")) }}
  {{- if not .isGlobal }}
  namespace: {{ .namespace | default .root.Release.Namespace }}
  {{- end }}
  labels: {{- merge (dict) (.labels | default dict) (include "narthex.labels" .root | fromYaml) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Takes a map and keys. Gives those entries that are not empty. */}}
{{- define "narthex.given" -}}
{{- $values := first . }}
{{- range $key := rest . }}
{{- with get $values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* Helm would print a large number as 1e+06. */}}
{{- define "narthex.text" -}}
{{- if kindIs "float64" . }}{{ toJson . }}{{ else if not (kindIs "invalid" .) }}{{ . }}{{ end }}
{{- end }}

{{- define "narthex.flags" -}}
{{- range $name, $values := . }}
{{- range kindIs "slice" $values | ternary $values (list $values) }}
{{- $text := include "narthex.text" . }}
- {{ print "--" $name (empty $text | ternary "" "=") $text | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- define "narthex.image" -}}
{{ include "narthex.reference" (list . .Values.controller.image) }}
{{- end }}

{{/* Takes root and an image's values. */}}
{{- define "narthex.reference" -}}
{{- $root := first . }}
{{- with last . -}}
{{ with .registry | default $root.Values.controller.image.registry }}{{ . }}/{{ end }}{{ .image }}:{{ .tag | default $root.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}

{{/* The program's file has the capability, so it cannot start without it. */}}
{{- define "narthex.securityContext" -}}
runAsNonRoot: true
runAsUser: 101
runAsGroup: 82
readOnlyRootFilesystem: true
allowPrivilegeEscalation: false
seccompProfile: {type: RuntimeDefault}
capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
{{- end }}

{{- define "narthex.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (ternary (include "narthex.name" .) "default" .Values.serviceAccount.create) }}
{{- end }}

{{- define "narthex.service" -}}
{{ .Values.controller.service.name | default (include "narthex.name" .) }}
{{- end }}

{{- define "narthex.lease" -}}
{{ .Values.controller.electionID | default (print (include "narthex.name" .) "-leader") }}
{{- end }}

{{- define "narthex.watchedNamespace" -}}
{{ with .Values.controller.scope }}{{ if .enabled }}{{ .namespace | default $.Release.Namespace }}{{ end }}{{ end }}
{{- end }}

{{/* Nothing if it is the program's default. */}}
{{- define "narthex.otherControllerName" -}}
{{ with .Values.gatewayApi }}{{ if ne .controllerName "narthex.io/gateway" }}{{ .controllerName }}{{ end }}{{ end }}
{{- end }}

{{/* Each of these gives "true" or nothing. */}}
{{- define "narthex.hasWebhook" -}}
{{ with .Values.controller }}{{ if and .admissionWebhooks.enabled (not .shadow) }}true{{ end }}{{ end }}
{{- end }}

{{/* With --reuse-values, a release from a chart that had no gatewayApi still has none. */}}
{{- define "narthex.hasGateways" -}}
{{ with .Values.gatewayApi }}{{ if .enabled }}true{{ end }}{{ end }}
{{- end }}

{{- define "narthex.hasGatewayServices" -}}
{{ with .Values.gatewayApi }}{{ if and .enabled (not .sharedOnly) }}true{{ end }}{{ end }}
{{- end }}

{{- define "narthex.hasHostPorts" -}}
{{- with .Values.controller }}
{{- $isOnlyWayIn := and (eq .service.type "ClusterIP") (not (or .hostNetwork .shadow .publishService.pathOverride .service.externalIPs)) }}
{{- if eq (toString .hostPort.enabled) "auto" | ternary $isOnlyWayIn .hostPort.enabled }}true{{ end }}
{{- end }}
{{- end }}
