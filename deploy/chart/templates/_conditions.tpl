{{/* Each of these gives "true" or nothing. */}}

{{- define "narthex.hasWebhook" -}}
{{ with .Values.controller }}{{ if and .admissionWebhooks.enabled (not .shadow) }}true{{ end }}{{ end }}
{{- end }}

{{- define "narthex.makesCertificate" -}}
{{- with .Values.controller.admissionWebhooks }}
{{- if and (include "narthex.hasWebhook" $) .patch.enabled (not .certManager.enabled) }}true{{ end }}
{{- end }}
{{- end }}

{{/*
A moved release goes on with the certificate that ingress-nginx's Job made. The API server then trusts
old and new pods alike, during the upgrade and after a rollback.
*/}}
{{- define "narthex.mountsCertificate" -}}
{{- $hasAnother := or (include "narthex.isMoved" .) (not (include "narthex.makesCertificate" .)) }}
{{- if and (include "narthex.hasWebhook" .) $hasAnother }}true{{ end }}
{{- end }}

{{- define "narthex.hasHttp3" -}}
{{ if (.Values.controller.http3).enabled }}true{{ end }}
{{- end }}

{{- define "narthex.hasPeers" -}}
{{ with .Values.controller }}{{ if and (.peers).enabled (not .shadow) }}true{{ end }}{{ end }}
{{- end }}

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

{{- /* Whether a volume mount is one of the firewall's rule folders, or lies in one. */}}
{{- define "narthex.hasRules" -}}
{{- if regexMatch "^/etc/nginx/(modsecurity|owasp-modsecurity-crs)(/|$)" (toString .mountPath) }}true{{ end }}
{{- end }}
