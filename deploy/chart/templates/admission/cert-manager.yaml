{{- /* The specs are those of ingress-nginx's chart, so that a move has no certificate issued anew. */}}
{{- $values := .Values.controller.admissionWebhooks.certManager }}
{{- if and .Values.controller.enabled (include "narthex.hasWebhook" .) $values.enabled }}
{{- $fullname := include "narthex.fullname" . }}
{{- $service := include "narthex.webhookService" . }}
{{- $namespace := include "narthex.namespace" . }}
{{- $own := dict "root" . "component" "admission-webhook" }}
{{- if not $values.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "narthex.metadata" (set $own "name" (print $fullname "-self-signed-issuer")) }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "narthex.metadata" (set $own "name" (print $fullname "-root-cert")) }}
spec:
  isCA: true
  commonName: ca.webhook.ingress-nginx
  subject: {organizations: [ingress-nginx]}
  secretName: {{ $fullname }}-root-cert
  issuerRef: {name: {{ $fullname }}-self-signed-issuer}
  duration: {{ $values.rootCert.duration | default "43800h0m0s" | quote }}
  {{- include "narthex.given" (list $values.rootCert "revisionHistoryLimit") | trim | nindent 2 }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "narthex.metadata" (set $own "name" (print $fullname "-root-issuer")) }}
spec:
  ca: {secretName: {{ $fullname }}-root-cert}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "narthex.metadata" (set $own "name" (include "narthex.webhook" .)) }}
spec:
  dnsNames: [{{ $service }}, {{ $service }}.{{ $namespace }}, {{ $service }}.{{ $namespace }}.svc]
  subject: {organizations: [ingress-nginx-admission]}
  secretName: {{ include "narthex.webhook" . }}
  issuerRef: {{ $values.issuerRef | default (dict "name" (print $fullname "-root-issuer")) | toJson }}
  duration: {{ $values.admissionCert.duration | default "8760h0m0s" | quote }}
  {{- include "narthex.given" (list $values.admissionCert "revisionHistoryLimit") | trim | nindent 2 }}
{{- end }}
