{{- if and .Values.controller.enabled (include "narthex.hasPeers" .) }}
{{- $metadata := include "narthex.metadata" (dict "root" . "name" (include "narthex.peers" .) "component" "peers") }}
{{- /* narthex fills this Secret. */}}
apiVersion: v1
kind: Secret
{{ $metadata }}
---
apiVersion: v1
kind: Service
{{ $metadata }}
spec:
  clusterIP: None
  selector: {{- include "narthex.selector" . | nindent 4 }}
  ports:
    - {name: peers, port: {{ .Values.controller.peers.port }}, protocol: UDP}
{{- end }}
