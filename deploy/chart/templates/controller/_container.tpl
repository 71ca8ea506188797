{{/* The program's file has the capability, so it cannot start without it. */}}
{{- define "narthex.controller.securityContext" -}}
{{- $c := .Values.controller }}
{{- $own := include "narthex.securityContextOf" $c.image | fromYaml }}
{{- $_ := set $own "capabilities" (dict "drop" (list "ALL") "add" (list "NET_BIND_SERVICE")) }}
{{- if include "narthex.isMoved" . }}
{{- $c.containerSecurityContext | default $own | toYaml }}
{{- else }}
{{- mergeOverwrite $own ($c.containerSecurityContext | default dict) | toYaml }}
{{- end }}
{{- end }}

{{/* A probe of the usual port or path follows the health check when the values move that. */}}
{{- define "narthex.probes" -}}
{{- $c := .Values.controller }}
{{- $extra := $c.extraArgs | default dict }}
{{- $port := get $extra "healthz-port" | default (empty (include "narthex.isMoved" .) | ternary $c.metrics.port 10254) }}
{{- $path := get $extra "health-check-path" | default $c.healthCheckPath | default "/healthz" }}
{{- $probes := include "narthex.given" (list $c "startupProbe" "livenessProbe" "readinessProbe") | fromYaml }}
{{- range $probes }}
{{- with .httpGet }}
{{- if eq (toString .port) "10254" }}{{ $_ := set . "port" (int $port) }}{{ end }}
{{- if eq (toString .path) "/healthz" }}{{ $_ := set . "path" $path }}{{ end }}
{{- end }}
{{- end }}
{{- with $probes }}{{ toYaml . }}{{ end }}
{{- end }}

{{/* narthex drains when it gets SIGTERM, which is all that /wait-shutdown would bring about. */}}
{{- define "narthex.lifecycle" -}}
{{- $hooks := .Values.controller.lifecycle | default dict }}
{{- if eq (toJson (($hooks.preStop).exec).command) `["/wait-shutdown"]` }}
{{- $hooks = omit $hooks "preStop" }}
{{- end }}
{{- with include "narthex.given" (list $hooks "postStart" "preStop") -}}
lifecycle: {{- trim . | nindent 2 }}
{{- end }}
{{- end }}

{{/* "true" unless the values mount something of their own at /tmp. */}}
{{- define "narthex.hasUploadVolume" -}}
{{- $paths := list }}
{{- range .Values.controller.extraVolumeMounts }}{{ $paths = append $paths (clean .mountPath) }}{{ end }}
{{- if not (has "/tmp" $paths) }}true{{ end }}
{{- end }}

{{- define "narthex.container" -}}
{{- $c := .Values.controller -}}
name: {{ $c.containerName }}
image: {{ include "narthex.image" . | quote }}
imagePullPolicy: {{ $c.image.pullPolicy }}
args: {{- include "narthex.arguments" . | trim | nindent 2 }}
env:
  - name: POD_NAME
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
  - name: POD_NAMESPACE
    valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
  {{- with $c.extraEnvs }}{{ toYaml . | nindent 2 }}{{ end }}
ports: {{- include "narthex.containerPorts" . | trim | nindent 2 }}
{{- with include "narthex.probes" . }}{{ nindent 0 . }}{{ end }}
{{- with include "narthex.lifecycle" . }}{{ nindent 0 . }}{{ end }}
{{- include "narthex.given" (list $c "resources") }}
{{- if semverCompare ">=1.33.0-0" .Capabilities.KubeVersion.Version }}
{{- include "narthex.given" (list $c "resizePolicy") }}
{{- end }}
securityContext: {{- include "narthex.controller.securityContext" . | nindent 2 }}
volumeMounts:
  {{- if include "narthex.hasUploadVolume" . }}
  - {name: uploads, mountPath: /tmp}
  {{- end }}
  {{- if include "narthex.mountsCertificate" . }}
  - {name: webhook-cert, mountPath: /usr/local/certificates/, readOnly: true}
  {{- end }}
  {{- with $c.extraVolumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}
