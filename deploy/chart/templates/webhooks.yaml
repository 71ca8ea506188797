{{- if .Values.controller.enabled }}
{{- if include "narthex.hasWebhook" . }}
{{- $hook := .Values.controller.admissionWebhooks }}
{{- $service := printf "name: %s-admission, namespace: %s" (include "narthex.name" .) .Release.Namespace }}
{{- /* narthex fills this Secret, and the caBundle of each webhook. */}}
apiVersion: v1
kind: Secret
{{ include "narthex.metadata" (dict "root" . "suffix" "-admission") }}
---
apiVersion: v1
kind: Service
{{ include "narthex.metadata" (dict "root" . "suffix" "-admission") }}
spec:
  selector: {{- include "narthex.selector" . | nindent 4 }}
  ports:
    - {name: https-webhook, port: 443, targetPort: webhook, appProtocol: https}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "narthex.metadata" (dict "root" . "suffix" "-admission" "isGlobal" true) }}
webhooks:
  - name: ingresses.narthex.io
    {{- include "narthex.given" (list $hook "failurePolicy" "timeoutSeconds" "namespaceSelector" "objectSelector") | trim | nindent 4 }}
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: { {{- $service }}, path: /networking/v1/ingresses}
    rules:
      - {apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses], operations: [CREATE, UPDATE], scope: Namespaced}
{{- if .Values.alb.enabled }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "narthex.metadata" (dict "root" . "suffix" "-admission" "isGlobal" true) }}
webhooks:
  - name: readiness-gates.narthex.io
    failurePolicy: Ignore
    timeoutSeconds: {{ $hook.timeoutSeconds }}
    namespaceSelector:
      matchLabels: {elbv2.k8s.aws/pod-readiness-gate-inject: enabled}
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: { {{- $service }}, path: /mutate-v1-pod}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
{{- end }}
{{- end }}
{{- end }}
