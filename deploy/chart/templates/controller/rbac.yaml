{{- if .Values.controller.enabled }}
{{- $c := .Values.controller }}
{{- $name := include "narthex.fullname" . }}
{{- $namespace := include "narthex.namespace" . }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
{{ include "narthex.metadata" (dict "root" . "name" (include "narthex.serviceAccount" .) "labels" $c.labels "annotations" .Values.serviceAccount.annotations) }}
automountServiceAccountToken: {{ .Values.serviceAccount.automountServiceAccountToken }}
{{- end }}
{{- if .Values.rbac.create }}
{{- /* A role without a namespace is a ClusterRole. Each has the rules of some parts of _rules.tpl. */}}
{{- $global := dict "name" $name "parts" (list "cluster" "webhook") }}
{{- $local := dict "name" $name "namespace" $namespace "parts" (list "own") }}
{{- $roles := list $global $local }}
{{- if .Values.rbac.scope }}
{{- $_ := set $global "parts" (list "webhook") }}
{{- $_ := set $local "parts" (list "own" "ingresses" "oldPods" "oldPodsOwn") }}
{{- else if include "narthex.isMoved" . }}
{{- $_ := set $global "parts" (list "cluster" "webhook" "ingresses" "oldPods") }}
{{- $_ := set $local "parts" (list "own" "oldPodsOwn") }}
{{- else }}
{{- $roles = append $roles (dict "name" (print $name "-ingresses") "namespace" (include "narthex.watchedNamespace" .) "parts" (list "ingresses")) }}
{{- end }}
{{- range $roles }}
{{- $rules := "" }}
{{- range .parts }}{{ $rules = print $rules (include (print "narthex.rules." .) $) }}{{ end }}
{{- if $rules }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := include "narthex.metadata" (dict "root" $ "name" .name "namespace" .namespace "isGlobal" (empty .namespace) "labels" $c.labels) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ $metadata }}
rules: {{- trim $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "narthex.serviceAccount" $ }}, namespace: {{ $namespace }}}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
