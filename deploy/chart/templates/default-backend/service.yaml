{{- $b := .Values.defaultBackend }}
{{- if $b.enabled }}
{{- $own := dict "root" . "name" (include "narthex.defaultBackend" .) "component" "default-backend" "labels" $b.labels }}
{{- $selector := include "narthex.selectorOf" (list . "default-backend") }}
apiVersion: v1
kind: Service
{{ include "narthex.metadata" (merge (dict "annotations" $b.service.annotations) $own) }}
spec:
  {{- include "narthex.given" (list $b.service "type" "clusterIP" "clusterIPs" "externalIPs" "loadBalancerIP" "loadBalancerSourceRanges") | trim | nindent 2 }}
  selector: {{- nindent 4 $selector }}
  ports:
    - {name: http, port: {{ $b.service.servicePort }}, protocol: TCP, targetPort: http, appProtocol: http}
{{- if $b.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "narthex.metadata" $own }}
spec:
  podSelector:
    matchLabels: {{- nindent 6 $selector }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{protocol: TCP, port: {{ $b.port }}}]
{{- end }}
{{- end }}
