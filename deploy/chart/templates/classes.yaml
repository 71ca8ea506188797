{{- with .Values.controller.ingressClassResource }}
{{- $class := . }}
{{- range $index, $name := and $.Values.controller.enabled .enabled (prepend (.aliases | default list) .name) | default list }}
{{- $default := and $class.default (eq $index 0) (dict "ingressclass.kubernetes.io/is-default-class" "true") }}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
{{ include "narthex.metadata" (dict "root" $ "name" $name "isGlobal" true "labels" $.Values.controller.labels "annotations" (merge (dict) ($default | default dict) ($class.annotations | default dict))) }}
spec:
  controller: {{ $class.controllerValue }}
  {{- with $class.parameters }}
  parameters: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
{{- range $controller, $users := dict "ingress.k8s.aws/alb" (list .Values.alb .Values.aws) "nginx.org/ingress-controller" (list .Values.f5) }}
{{- range compact $users }}
{{- if and .enabled .ingressClassResource.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
{{ include "narthex.metadata" (dict "root" $ "name" .ingressClassResource.name "isGlobal" true) }}
spec:
  controller: {{ $controller }}
{{- end }}
{{- end }}
{{- end }}
