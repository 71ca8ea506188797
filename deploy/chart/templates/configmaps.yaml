{{- if .Values.controller.enabled }}
{{- $c := .Values.controller }}
{{- $own := printf "%s/%s" .Release.Namespace (include "narthex.name" .) }}
{{- $settings := dict }}
{{- if $c.allowSnippetAnnotations }}{{ $_ := set $settings "allow-snippet-annotations" true }}{{ end }}
{{- if $c.addHeaders }}{{ $_ := set $settings "add-headers" (print $own "-response-headers") }}{{ end }}
{{- if $c.proxySetHeaders }}{{ $_ := set $settings "proxy-set-headers" (print $own "-request-headers") }}{{ end }}
{{- range $key, $value := $c.config }}{{ $_ := set $settings $key (tpl (include "narthex.text" $value) $) }}{{ end }}
{{- range $suffix, $data := dict "" $settings "-response-headers" $c.addHeaders "-request-headers" $c.proxySetHeaders "-tcp" .Values.tcp "-udp" .Values.udp }}
{{- if or $data (not $suffix) }}
---
apiVersion: v1
kind: ConfigMap
{{ include "narthex.metadata" (dict "root" $ "suffix" $suffix "annotations" (and (not $suffix) $c.configAnnotations)) }}
{{- with $data }}
data:
  {{- range $key, $value := . }}
  {{ quote $key }}: {{ include "narthex.text" $value | quote }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
