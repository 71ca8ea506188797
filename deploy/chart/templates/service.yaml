{{- if .Values.controller.enabled }}
{{- with .Values.controller.service }}
{{- if .enabled }}
{{- $service := . }}
{{- $hasNodePorts := ne .type "ClusterIP" }}
apiVersion: v1
kind: Service
{{ include "narthex.metadata" (dict "root" $ "name" .name "labels" .labels "annotations" .annotations) }}
spec:
  {{- include "narthex.given" (list . "type" "clusterIP" "externalIPs" "externalTrafficPolicy" "ipFamilies" "ipFamilyPolicy" "loadBalancerClass" "loadBalancerIP" "loadBalancerSourceRanges" "sessionAffinity") | trim | nindent 2 }}
  selector: {{- include "narthex.selector" $ | nindent 4 }}
  ports:
    {{- range $name, $isOn := dict "http" .enableHttp "https" .enableHttps }}
    {{- if $isOn }}
    - name: {{ $name }}
      port: {{ get $service.ports $name }}
      protocol: TCP
      targetPort: {{ get $service.targetPorts $name }}
      {{- if $service.appProtocol }}
      appProtocol: {{ $name }}
      {{- end }}
      {{- with and $hasNodePorts (get $service.nodePorts $name) }}
      nodePort: {{ . }}
      {{- end }}
    {{- end }}
    {{- end }}
    {{- range $protocol, $ports := pick $.Values "tcp" "udp" }}
    {{- range $port, $_ := $ports }}
    - name: {{ $port }}-{{ $protocol }}
      port: {{ $port }}
      protocol: {{ upper $protocol }}
      targetPort: {{ $port }}-{{ $protocol }}
      {{- with and $hasNodePorts (get (get $service.nodePorts $protocol) $port) }}
      nodePort: {{ . }}
      {{- end }}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
