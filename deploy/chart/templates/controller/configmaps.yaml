{{- if .Values.controller.enabled }}
{{- $c := .Values.controller }}
{{- $fullname := include "narthex.fullname" . }}
{{- $settings := dict }}
{{- $maps := list }}
{{- if $c.allowSnippetAnnotations }}{{ $_ := set $settings "allow-snippet-annotations" true }}{{ end }}
{{- range list (list "add-headers" "-custom-add-headers" $c.addHeaders) (list "proxy-set-headers" "-custom-proxy-headers" $c.proxySetHeaders) }}
{{- if last . }}
{{- $name := print $fullname (index . 1) }}
{{- $_ := set $settings (first .) (print (include "narthex.namespace" $) "/" $name) }}
{{- $maps = append $maps (dict "name" $name "data" (last .)) }}
{{- end }}
{{- end }}
{{- range $protocol, $ports := pick .Values "tcp" "udp" }}
{{- if $ports }}
{{- $data := include "narthex.templated" (list $ $ports) | fromJson }}
{{- $maps = append $maps (dict "name" (print $fullname "-" $protocol) "data" $data "annotations" (get $c $protocol | default dict).annotations) }}
{{- end }}
{{- end }}
{{- if (.Values.f5).enabled }}
{{- $maps = append $maps (dict "name" (print $fullname "-f5") "data" .Values.f5.config) }}
{{- end }}
{{- range $key, $value := include "narthex.templated" (list . $c.config) | fromJson }}{{ $_ := set $settings $key $value }}{{ end }}
{{- range append $maps (dict "name" (include "narthex.controller" .) "data" $settings "annotations" $c.configAnnotations) }}
---
apiVersion: v1
kind: ConfigMap
{{ include "narthex.metadata" (dict "root" $ "name" .name "labels" $c.labels "annotations" .annotations) }}
{{- with .data }}
data: {{- include "narthex.texts" . | trim | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
