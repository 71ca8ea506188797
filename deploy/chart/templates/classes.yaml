{{- with .Values.controller.ingressClassResource }}
{{- $class := . }}
{{- range $index, $name := and $.Values.controller.enabled .enabled (prepend .aliases .name) | default list }}
{{- $default := and $class.default (eq $index 0) (dict "ingressclass.kubernetes.io/is-default-class" "true") }}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
{{ include "narthex.metadata" (dict "root" $ "name" $name "isGlobal" true "annotations" (merge (dict) ($default | default dict) $class.annotations)) }}
spec:
  controller: {{ $class.controllerValue }}
{{- end }}
{{- end }}
{{- range list .Values.alb .Values.aws }}
{{- if and .enabled .ingressClassResource.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
{{ include "narthex.metadata" (dict "root" $ "name" .ingressClassResource.name "isGlobal" true) }}
spec:
  controller: ingress.k8s.aws/alb
{{- end }}
{{- end }}
