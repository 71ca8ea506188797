{{/* Takes a map and keys. Gives those entries that are not empty. */}}
{{- define "narthex.given" -}}
{{- $values := first . }}
{{- range $key := rest . }}
{{- with get $values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes maps, any of which may be null. Of two entries with one key, the later wins. */}}
{{- define "narthex.merged" -}}
{{- $all := dict }}
{{- range compact . }}
{{- range $key, $value := . }}{{ $_ := set $all $key $value }}{{ end }}
{{- end }}
{{- toYaml $all }}
{{- end }}

{{/* Helm would print a large number as 1e+06. */}}
{{- define "narthex.text" -}}
{{- if kindIs "float64" . }}{{ toJson . }}{{ else if not (kindIs "invalid" .) }}{{ . }}{{ end }}
{{- end }}

{{/* A map, with each value as text. */}}
{{- define "narthex.texts" -}}
{{- range $key, $value := . }}
{{ quote $key }}: {{ include "narthex.text" $value | quote }}
{{- end }}
{{- end }}

{{/* Takes root and a map. Gives the map as JSON, with each value run as a template. */}}
{{- define "narthex.templated" -}}
{{- $all := dict }}
{{- range $key, $value := last . | default dict }}
{{- $_ := set $all $key (tpl (include "narthex.text" $value) (first $)) }}
{{- end }}
{{- toJson $all }}
{{- end }}

{{- define "narthex.flags" -}}
{{- range $name, $values := . }}
{{- range kindIs "slice" $values | ternary $values (list $values) }}
{{- $text := include "narthex.text" . }}
- {{ print "--" $name (empty $text | ternary "" "=") $text | quote }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes an image's values, and the registry and tag for one that has none. */}}
{{- define "narthex.reference" -}}
{{- $image := first . }}
{{- $registry := $image.registry | default (index . 1) }}
{{- $repository := $image.repository | default (list $registry $image.image | compact | join "/") }}
{{- $repository }}:{{ $image.tag | default (index . 2) }}{{ with $image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* A packaged chart names the registry that its release went to. */}}
{{- define "narthex.registry" -}}
{{ .Values.controller.image.registry | default ((.Values.global).image).registry | default (index .Chart.Annotations "narthex.io/registry") }}
{{- end }}

{{- define "narthex.image" -}}
{{ include "narthex.reference" (list .Values.controller.image (include "narthex.registry" .) .Chart.AppVersion) }}
{{- end }}

{{/* Takes an image's values. */}}
{{- define "narthex.securityContextOf" -}}
{{- range $key, $value := pick . "runAsNonRoot" "runAsUser" "runAsGroup" "readOnlyRootFilesystem" "allowPrivilegeEscalation" "seccompProfile" }}
{{- if not (has (toJson $value) (list "null" "{}" `""`)) }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "narthex.watchedNamespace" -}}
{{ with .Values.controller.scope }}{{ if .enabled }}{{ .namespace | default (include "narthex.namespace" $) }}{{ end }}{{ end }}
{{- end }}

{{/* Nothing if it is the program's default. */}}
{{- define "narthex.otherControllerName" -}}
{{ with .Values.gatewayApi }}{{ if ne .controllerName "narthex.io/gateway" }}{{ .controllerName }}{{ end }}{{ end }}
{{- end }}
