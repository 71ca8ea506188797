{{- if and .Values.controller.enabled (include "narthex.hasWebhook" .) }}
{{- $hook := .Values.controller.admissionWebhooks }}
{{- $name := include "narthex.webhook" . }}
{{- $namespace := include "narthex.namespace" . }}
{{- $service := include "narthex.webhookService" . }}
{{- $address := printf "name: %s, namespace: %s, port: %v" $service $namespace $hook.service.servicePort }}
{{- $injection := and $hook.certManager.enabled (dict "cert-manager.io/inject-ca-from" (print $namespace "/" $name)) }}
{{- $annotations := include "narthex.merged" (list $injection $hook.annotations) | fromYaml }}
{{- $metadata := include "narthex.metadata" (dict "root" . "name" $name "isGlobal" true "component" "admission-webhook" "labels" $hook.labels "annotations" $annotations) }}
{{- if include "narthex.makesCertificate" . }}
{{- /* narthex fills this Secret, and the caBundle of each webhook. */}}
apiVersion: v1
kind: Secret
{{ include "narthex.metadata" (dict "root" . "name" $service) }}
{{- end }}
---
apiVersion: v1
kind: Service
{{ include "narthex.metadata" (dict "root" . "name" $service "labels" .Values.controller.labels "annotations" $hook.service.annotations) }}
spec:
  {{- include "narthex.given" (list $hook.service "type" "clusterIP" "externalIPs" "loadBalancerIP" "loadBalancerSourceRanges") | trim | nindent 2 }}
  selector: {{- include "narthex.selector" . | nindent 4 }}
  ports:
    - {name: https-webhook, port: {{ $hook.service.servicePort }}, targetPort: webhook, appProtocol: https}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ $metadata }}
webhooks:
  {{- /* A webhook with another name would be a new one, without the caBundle that the old pods need. */}}
  - name: {{ empty (include "narthex.isMoved" .) | ternary "ingresses.narthex.io" "validate.nginx.ingress.kubernetes.io" }}
    failurePolicy: {{ $hook.failurePolicy | default "Fail" }}
    {{- with $hook.timeoutSeconds }}
    timeoutSeconds: {{ . }}
    {{- end }}
    {{- include "narthex.given" (list $hook "namespaceSelector" "objectSelector") | trim | nindent 4 }}
    matchPolicy: Equivalent
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: { {{- $address }}, path: /networking/v1/ingresses}
    rules:
      - {apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses], operations: [CREATE, UPDATE]}
{{- if .Values.alb.enabled }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ $metadata }}
webhooks:
  - name: readiness-gates.narthex.io
    failurePolicy: Ignore
    timeoutSeconds: {{ $hook.timeoutSeconds | default 5 }}
    namespaceSelector:
      matchLabels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: { {{- $address }}, path: /mutate-v1-pod}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
{{- end }}
{{- end }}
