{{- $c := .Values.controller }}
{{- $labels := include "labels" "controller" }}
{{- $selector := include "selector" "controller" }}
{{- range $suffix, $service := dict "" $c.service "-internal" (and $c.service.internal.enabled $c.service.internal) }}
{{- with $service }}
---
apiVersion: v1
kind: Service
metadata: {name: ingress-nginx-controller{{ $suffix }}, labels: {{ $labels }}, annotations: {{ .annotations | default dict | toJson }}}
spec:
  type: {{ $c.service.type }}
  {{- with .externalTrafficPolicy }}
  externalTrafficPolicy: {{ . }}
  {{- end }}
  ipFamilyPolicy: SingleStack
  ipFamilies: [IPv4]
  selector: {{ $selector }}
  ports:
    - {name: http, port: 80, protocol: TCP, targetPort: http, appProtocol: http}
    - {name: https, port: 443, protocol: TCP, targetPort: https, appProtocol: https}
    {{- range $port, $_ := $.Values.tcp }}
    - {name: {{ $port }}-tcp, port: {{ $port }}, protocol: TCP, targetPort: {{ $port }}-tcp}
    {{- end }}
{{- end }}
{{- end }}
{{- if $c.metrics.enabled }}
---
apiVersion: v1
kind: Service
metadata: {name: ingress-nginx-controller-metrics, labels: {{ $labels }}}
spec:
  selector: {{ $selector }}
  ports: [{name: metrics, port: {{ $c.metrics.service.servicePort }}, protocol: TCP, targetPort: metrics}]
{{- end }}
{{- if $c.admissionWebhooks.enabled }}
---
apiVersion: v1
kind: Service
metadata: {name: ingress-nginx-controller-admission, labels: {{ $labels }}}
spec:
  selector: {{ $selector }}
  ports: [{name: https-webhook, port: 443, targetPort: webhook, appProtocol: https}]
---
{{- /* The tests do the work of the chart's Jobs, which make the Secret and set the caBundle. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: ingress-nginx-admission, labels: {{ include "labels" "admission-webhook" }}}
webhooks:
  - name: validate.nginx.ingress.kubernetes.io
    failurePolicy: Fail
    sideEffects: None
    admissionReviewVersions: [v1]
    rules: [{apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses], operations: [CREATE, UPDATE]}]
    clientConfig:
      service: {namespace: {{ .Release.Namespace }}, name: ingress-nginx-controller-admission, path: /networking/v1/ingresses}
{{- end }}
