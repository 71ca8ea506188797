{{- $shared := .Values.controller.service }}
{{- if and .Values.controller.enabled $shared.enabled }}
{{- $services := list }}
{{- if $shared.external.enabled }}
{{- $services = append $services (dict "suffix" "" "values" $shared "labels" $shared.external.labels) }}
{{- end }}
{{- /* Only an annotation makes a load balancer internal, so without any this one would be public. */}}
{{- if and $shared.internal.enabled $shared.internal.annotations }}
{{- $services = append $services (dict "suffix" "-internal" "values" $shared.internal "labels" $shared.internal.labels) }}
{{- end }}
{{- range $services }}
{{- $labels := include "narthex.merged" (list $shared.labels .labels) | fromYaml }}
{{- $annotations := include "narthex.templated" (list $ .values.annotations) | fromJson }}
---
apiVersion: v1
kind: Service
{{ include "narthex.metadata" (dict "root" $ "name" (print (include "narthex.service" $) .suffix) "labels" $labels "annotations" $annotations) }}
spec:
  {{- with .values }}
  type: {{ .type | default $shared.type }}
  {{- include "narthex.given" (list . "clusterIP" "clusterIPs" "externalIPs" "externalTrafficPolicy" "ipFamilies" "ipFamilyPolicy" "loadBalancerClass" "loadBalancerIP" "loadBalancerSourceRanges" "sessionAffinity") | trim | nindent 2 }}
  {{- if hasKey . "allocateLoadBalancerNodePorts" }}
  allocateLoadBalancerNodePorts: {{ .allocateLoadBalancerNodePorts }}
  {{- end }}
  {{- with .healthCheckNodePort }}
  healthCheckNodePort: {{ . }}
  {{- end }}
  {{- if and .trafficDistribution (semverCompare ">=1.31.0-0" $.Capabilities.KubeVersion.Version) }}
  trafficDistribution: {{ .trafficDistribution }}
  {{- end }}
  selector: {{- include "narthex.selector" $ | nindent 4 }}
  ports: {{- include "narthex.servicePorts" (list $ .) | trim | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
