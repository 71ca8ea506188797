{{/* The ports of tcp and udp, under the key ports. */}}
{{- define "narthex.streams" -}}
ports:
{{- range $protocol, $ports := pick .Values "tcp" "udp" }}
{{- range $port, $_ := $ports }}
  - name: {{ list $.Values.portNamePrefix $port $protocol | compact | join "-" }}
    number: {{ quote $port }}
    protocol: {{ $protocol }}
{{- end }}
{{- end }}
{{- end }}

{{- define "narthex.containerPorts" -}}
{{- $c := .Values.controller }}
{{- $isOnHost := include "narthex.hasHostPorts" . }}
{{- range $name, $port := $c.containerPort }}
- name: {{ $name }}
  containerPort: {{ $port }}
  protocol: TCP
  {{- if $isOnHost }}
  hostPort: {{ get $c.hostPort.ports $name | default $port }}
  {{- end }}
{{- end }}
{{- if include "narthex.hasHttp3" . }}
- name: http3
  containerPort: {{ $c.containerPort.https }}
  protocol: UDP
  {{- if $isOnHost }}
  hostPort: {{ $c.hostPort.ports.https | default $c.containerPort.https }}
  {{- end }}
{{- end }}
{{- if or $c.metrics.enabled (not (include "narthex.isMoved" .)) }}
- name: {{ $c.metrics.portName }}
  containerPort: {{ $c.metrics.port }}
  protocol: TCP
{{- end }}
{{- if include "narthex.hasWebhook" . }}
- name: webhook
  containerPort: {{ $c.admissionWebhooks.port }}
  protocol: TCP
{{- end }}
{{- range (include "narthex.streams" . | fromYaml).ports }}
- name: {{ .name }}
  containerPort: {{ .number }}
  protocol: {{ upper .protocol }}
  {{- if $isOnHost }}
  hostPort: {{ .number }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes root, and the values of the external or the internal Service. */}}
{{- define "narthex.servicePorts" -}}
{{- $root := first . }}
{{- $own := last . }}
{{- $shared := $root.Values.controller.service }}
{{- $hasNodePorts := has ($own.type | default $shared.type) (list "NodePort" "LoadBalancer") }}
{{- $nodePorts := and $hasNodePorts $own.nodePorts | default dict }}
{{- range $name, $isOn := dict "http" $shared.enableHttp "https" $shared.enableHttps }}
{{- if $isOn }}
- name: {{ $name }}
  port: {{ get ($own.ports | default dict) $name | default (get $shared.ports $name) }}
  protocol: TCP
  targetPort: {{ get ($own.targetPorts | default dict) $name | default (get $shared.targetPorts $name) }}
  {{- if $own.appProtocol }}
  appProtocol: {{ $name }}
  {{- end }}
  {{- with get $nodePorts $name }}
  nodePort: {{ . }}
  {{- end }}
{{- end }}
{{- end }}
{{- /* Where HTTPS is led elsewhere, a load balancer has ended its TLS, and has no QUIC to pass on. */}}
{{- $target := get ($own.targetPorts | default dict) "https" | default $shared.targetPorts.https | toString }}
{{- $isOwnTls := has $target (list "https" (toString $root.Values.controller.containerPort.https)) }}
{{- if and (include "narthex.hasHttp3" $root) $shared.enableHttps $isOwnTls }}
- name: http3
  port: {{ get ($own.ports | default dict) "https" | default $shared.ports.https }}
  protocol: UDP
  targetPort: http3
  {{- with get $nodePorts "https" }}
  nodePort: {{ . }}
  {{- end }}
{{- end }}
{{- range (include "narthex.streams" $root | fromYaml).ports }}
- name: {{ .name }}
  port: {{ .number }}
  protocol: {{ upper .protocol }}
  targetPort: {{ .name }}
  {{- with get (get $nodePorts .protocol | default dict) .number }}
  nodePort: {{ . }}
  {{- end }}
{{- end }}
{{- end }}
