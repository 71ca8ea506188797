{{- $c := .Values.controller }}
{{- $name := include "narthex.name" . }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
{{ include "narthex.metadata" (dict "root" . "name" .Values.serviceAccount.name "annotations" .Values.serviceAccount.annotations) }}
{{- end }}
{{- if .Values.rbac.create }}
{{- $watched := include "narthex.watchedNamespace" . }}
{{- $roles := list (dict "suffix" "" "namespace" "" "rules" "cluster") (dict "suffix" "" "namespace" .Release.Namespace "rules" "own") }}
{{- $roles = append $roles (dict "suffix" "-ingresses" "namespace" $watched "rules" "ingresses") }}
{{- range $roles }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := include "narthex.metadata" (dict "root" $ "suffix" .suffix "namespace" .namespace "isGlobal" (empty .namespace)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ $metadata }}
rules: {{- include (print "narthex.rules." .rules) $ | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}{{ .suffix }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "narthex.serviceAccount" $ }}, namespace: {{ $.Release.Namespace }}}
{{- end }}
{{- end }}
