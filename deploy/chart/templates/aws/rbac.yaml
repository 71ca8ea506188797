{{- if .Values.aws.enabled }}
{{- $name := print (include "narthex.fullname" .) "-aws" }}
{{- $account := .Values.aws.serviceAccount }}
{{- if $account.create }}
apiVersion: v1
kind: ServiceAccount
{{ include "narthex.metadata" (dict "root" . "name" ($account.name | default $name) "component" "aws" "annotations" $account.annotations) }}
{{- end }}
{{- range $kind := and .Values.rbac.create (list "ClusterRole" "Role") | default list }}
{{- $metadata := include "narthex.metadata" (dict "root" $ "name" $name "component" "aws" "isGlobal" (eq $kind "ClusterRole")) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ $metadata }}
rules:
  {{- if eq $kind "ClusterRole" }}
  - {apiGroups: [""], resources: [namespaces, nodes, pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [services/status], verbs: [update]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list, watch, update]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [update]}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [list, watch, patch]}
  - {apiGroups: [elbv2.k8s.aws], resources: [ingressclassparams], verbs: [list, watch]}
  - {apiGroups: [elbv2.k8s.aws], resources: [targetgroupbindings], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [{{ $name }}], verbs: [get]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [{{ $name }}], verbs: [get, update]}
  {{- if has "*" $.Values.aws.secretNamespaces }}
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  {{- end }}
  {{- else }}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}], verbs: [get, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ $.Values.aws.electionID }}], verbs: [get, update]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account.name | default $name }}, namespace: {{ include "narthex.namespace" $ }}}
{{- end }}
{{- range $namespace := and .Values.rbac.create (without .Values.aws.secretNamespaces "*" | uniq) | default list }}
{{- $metadata := include "narthex.metadata" (dict "root" $ "name" (print $name "-secrets") "component" "aws" "isGlobal" true) | fromYaml }}
{{- $_ := set $metadata.metadata "namespace" $namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ toYaml $metadata }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ toYaml $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-secrets}
subjects:
  - {kind: ServiceAccount, name: {{ $account.name | default $name }}, namespace: {{ include "narthex.namespace" $ }}}
{{- end }}
{{- end }}
