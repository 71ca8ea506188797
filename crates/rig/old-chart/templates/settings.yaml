{{- $c := .Values.controller }}
{{- $settings := deepCopy $c.config }}
{{- if $c.addHeaders }}{{ $_ := set $settings "add-headers" (print .Release.Namespace "/ingress-nginx-custom-add-headers") }}{{ end }}
{{- range $name, $data := dict "controller" $settings "custom-add-headers" $c.addHeaders "tcp" .Values.tcp }}
{{- if or $data (eq $name "controller") }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: ingress-nginx-{{ $name }}, labels: {{ include "labels" "controller" }}}
data: {{ toJson $data }}
{{- end }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: {{ $c.ingressClassResource.name }}, labels: {{ include "labels" "controller" }}}
spec: {controller: {{ $c.ingressClassResource.controllerValue }}}
