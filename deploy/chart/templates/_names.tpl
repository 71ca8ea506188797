{{/* The label app.kubernetes.io/name. In an umbrella chart, .Chart.Name is the alias. */}}
{{- define "narthex.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/*
"true" for a release with another name than narthex's. It is taken to have moved from ingress-nginx's
chart, so its objects have the names that they had there.
*/}}
{{- define "narthex.isMoved" -}}
{{ if ne (include "narthex.name" .) "narthex" }}true{{ end }}
{{- end }}

{{/* What the names of the release's objects begin with. */}}
{{- define "narthex.fullname" -}}
{{- $name := include "narthex.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (print .Release.Name "-" $name) }}
{{- $length := empty (include "narthex.isMoved" .) | ternary 52 63 }}
{{- .Values.fullnameOverride | default $joined | trunc $length | trimSuffix "-" }}
{{- end }}

{{/* Takes root and a suffix. */}}
{{- define "narthex.suffixed" -}}
{{ print (include "narthex.fullname" (first .)) "-" (last .) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "narthex.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* The workload and its ConfigMap. */}}
{{- define "narthex.controller" -}}
{{- if or (include "narthex.isMoved" .) (ne .Values.controller.name "controller") }}
{{- include "narthex.suffixed" (list . .Values.controller.name) }}
{{- else }}
{{- include "narthex.fullname" . }}
{{- end }}
{{- end }}

{{/* ingress-nginx's chart ignores service.name, and a new name would replace the load balancer. */}}
{{- define "narthex.service" -}}
{{ and (not (include "narthex.isMoved" .)) .Values.controller.service.name | default (include "narthex.controller" .) }}
{{- end }}

{{- define "narthex.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (empty .Values.serviceAccount.create | ternary "default" (include "narthex.fullname" .)) }}
{{- end }}

{{- define "narthex.lease" -}}
{{- $given := get (.Values.controller.extraArgs | default dict) "election-id" | default .Values.controller.electionID }}
{{- $given | default (print (include "narthex.fullname" .) "-leader") }}
{{- end }}

{{/* The webhook's configurations, and the Secret of a certificate that narthex does not make. */}}
{{- define "narthex.webhook" -}}
{{ include "narthex.suffixed" (list . .Values.controller.admissionWebhooks.name) }}
{{- end }}

{{/* The webhook's Service, and the Secret of a certificate that narthex makes. */}}
{{- define "narthex.webhookService" -}}
{{ include "narthex.controller" . }}-admission
{{- end }}

{{/* The Service by which replicas find each other, and the Secret by which they know each other. */}}
{{- define "narthex.peers" -}}
{{ include "narthex.fullname" . | trunc 57 | trimSuffix "-" }}-peers
{{- end }}

{{- define "narthex.defaultBackend" -}}
{{ include "narthex.suffixed" (list . .Values.defaultBackend.name) }}
{{- end }}

{{- define "narthex.defaultBackend.serviceAccount" -}}
{{- with .Values.defaultBackend.serviceAccount }}
{{- .name | default (empty .create | ternary "default-backend" (print (include "narthex.fullname" $) "-backend")) }}
{{- end }}
{{- end }}
