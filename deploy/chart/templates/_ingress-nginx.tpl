{{/* Values and umbrella charts that were written for ingress-nginx's chart include these by name. */}}
{{- define "ingress-nginx.name" }}{{ include "narthex.name" . }}{{ end }}
{{- define "ingress-nginx.chart" }}{{ include "narthex.chart" . }}{{ end }}
{{- define "ingress-nginx.fullname" }}{{ include "narthex.fullname" . }}{{ end }}
{{- define "ingress-nginx.namespace" }}{{ include "narthex.namespace" . }}{{ end }}
{{- define "ingress-nginx.labels" }}{{ include "narthex.releaseLabels" . }}{{ end }}
{{- define "ingress-nginx.selectorLabels" }}{{ include "narthex.releaseSelector" . }}{{ end }}
{{- define "ingress-nginx.serviceAccountName" }}{{ include "narthex.serviceAccount" . }}{{ end }}
{{- define "ingress-nginx.controller.fullname" }}{{ include "narthex.controller" . }}{{ end }}
{{- define "ingress-nginx.controller.electionID" }}{{ include "narthex.lease" . }}{{ end }}
{{- define "ingress-nginx.controller.publishServicePath" }}{{ include "narthex.servicePath" . }}{{ end }}
{{- define "ingress-nginx.controller.containerSecurityContext" }}{{ include "narthex.controller.securityContext" . }}{{ end }}
{{- define "ingress-nginx.admissionWebhooks.fullname" }}{{ include "narthex.webhook" . }}{{ end }}
{{- define "ingress-nginx.defaultBackend.fullname" }}{{ include "narthex.defaultBackend" . }}{{ end }}
{{- define "ingress-nginx.defaultBackend.serviceAccountName" }}{{ include "narthex.defaultBackend.serviceAccount" . }}{{ end }}
