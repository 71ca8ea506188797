{{- if .Values.controller.enabled }}
{{- $c := .Values.controller }}
{{- $name := include "narthex.name" . }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
{{ include "narthex.metadata" (dict "root" . "name" .Values.serviceAccount.name "annotations" .Values.serviceAccount.annotations) }}
{{- end }}
{{- if .Values.rbac.create }}
{{- $watched := include "narthex.watchedNamespace" . }}
{{- range $flag, $value := dict "election-id" "controller.electionID" "watch-namespace-selector" "controller.scope.namespaceSelector" "serve-alb" "alb.enabled" "lb-address-pool" "alb.addressPool" "gateway-address-pool" "gatewayApi.addressPool" }}
{{- if hasKey $c.extraArgs $flag }}{{ fail (printf "Set %s instead of extraArgs.%s, so that the roles follow it" $value $flag) }}{{ end }}
{{- end }}
{{- range pick $c.extraArgs "configmap" "default-backend-service" "default-ssl-certificate" | values | concat (list $c.publishService.pathOverride) | compact }}
{{- if and $watched (not (has (splitList "/" . | first) (list $watched $.Release.Namespace "$(POD_NAMESPACE)"))) }}
{{- fail (printf "%s is outside controller.scope. Move it to %s or %s" . $watched $.Release.Namespace) }}
{{- end }}
{{- end }}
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
{{- end }}
