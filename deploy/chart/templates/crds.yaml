{{- /* They take any field, so that no object that was written for another controller loses one. */}}
{{- $kinds := list }}
{{- if or (and .Values.alb.enabled .Values.alb.installCRDs) (and .Values.aws.enabled .Values.aws.installCRDs) }}
{{- $api := dict "group" "elbv2.k8s.aws" "version" "v1beta1" }}
{{- $kinds = append $kinds (merge (dict "kind" "IngressClassParams" "plural" "ingressclassparams" "scope" "Cluster") $api) }}
{{- $kinds = append $kinds (merge (dict "kind" "TargetGroupBinding" "plural" "targetgroupbindings") $api) }}
{{- end }}
{{- if and (.Values.f5).enabled .Values.f5.installCRDs }}
{{- $api := dict "group" "k8s.nginx.org" "version" "v1" }}
{{- $kinds = append $kinds (merge (dict "kind" "VirtualServer" "plural" "virtualservers" "short" "vs" "hasState" true) $api) }}
{{- $kinds = append $kinds (merge (dict "kind" "VirtualServerRoute" "plural" "virtualserverroutes" "short" "vsr" "hasState" true) $api) }}
{{- $kinds = append $kinds (merge (dict "kind" "TransportServer" "plural" "transportservers" "short" "ts" "hasState" true) $api) }}
{{- $kinds = append $kinds (merge (dict "kind" "Policy" "plural" "policies" "short" "pol" "hasState" true) $api) }}
{{- $kinds = append $kinds (merge (dict "kind" "GlobalConfiguration" "plural" "globalconfigurations" "short" "gc") $api) }}
{{- end }}
{{- range $kinds }}
{{- if not ($.Capabilities.APIVersions.Has (print .group "/" .version "/" .kind)) }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
{{ include "narthex.metadata" (dict "root" $ "name" (print .plural "." .group) "isGlobal" true "annotations" (dict "helm.sh/resource-policy" "keep")) }}
spec:
  group: {{ .group }}
  names: {kind: {{ .kind }}, plural: {{ .plural }}{{ with .short }}, shortNames: [{{ . }}]{{ end }}}
  scope: {{ .scope | default "Namespaced" }}
  versions:
    - name: {{ .version }}
      served: true
      storage: true
      subresources: {status: {}}
      {{- if .hasState }}
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: .status.state}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      {{- end }}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
{{- end }}
{{- end }}
