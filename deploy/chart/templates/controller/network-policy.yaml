{{- $c := .Values.controller }}
{{- if and $c.enabled $c.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "narthex.metadata" (dict "root" . "name" (include "narthex.controller" .) "labels" $c.labels) }}
spec:
  podSelector:
    matchLabels: {{- include "narthex.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        {{- range include "narthex.containerPorts" . | fromYamlArray }}
        - {protocol: {{ .protocol }}, port: {{ .containerPort }}}
        {{- end }}
    {{- if include "narthex.hasPeers" . }}
    - from:
        - podSelector:
            matchLabels: {{- include "narthex.selector" . | nindent 14 }}
      ports:
        - {protocol: UDP, port: {{ $c.peers.port }}}
    {{- end }}
  egress:
    - {}
{{- end }}
