{{- if and .Values.controller.enabled (include "narthex.hasGateways" .) }}
{{- $g := .Values.gatewayApi }}
{{- $hasOwnClass := and $g.gatewayClass.enabled (not $g.sharedOnly) }}
{{- $hasSharedClass := $g.sharedGatewayClass.enabled }}
{{- if and $hasOwnClass $hasSharedClass (eq $g.gatewayClass.name $g.sharedGatewayClass.name) }}
{{- fail "gatewayApi.gatewayClass.name and gatewayApi.sharedGatewayClass.name must differ" }}
{{- end }}
{{- if hasKey (.Values.controller.extraArgs | default dict) "gateway-controller-name" }}
{{- fail "Set gatewayApi.controllerName instead of extraArgs.gateway-controller-name, so that the classes follow it" }}
{{- end }}
{{- if and $g.sharedOnly $g.addressPool }}
{{- fail "With gatewayApi.sharedOnly, no Gateway takes an address from gatewayApi.addressPool. Set only one of them" }}
{{- end }}
{{- if and (or $hasOwnClass $hasSharedClass) (not (.Capabilities.APIVersions.Has "gateway.networking.k8s.io/v1/GatewayClass")) }}
{{- /* helm template asks no cluster, so it finds no namespace, and cannot know what is installed. */}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}
{{- fail "The cluster lacks Gateway API's CRDs, which this chart does not install. Install them first (https://gateway-api.sigs.k8s.io/guides/), or set gatewayApi.gatewayClass.enabled=false and gatewayApi.sharedGatewayClass.enabled=false" }}
{{- end }}
{{- end }}
{{- /* In crds/, Helm would install it for everyone, and would never upgrade it. */}}
{{- if $g.installRouteSettings }}
---
{{ .Files.Get "files/routesettings.yaml" | trim }}
{{- end }}
{{- if $hasOwnClass }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
{{ include "narthex.metadata" (dict "root" . "name" $g.gatewayClass.name "isGlobal" true) }}
spec:
  controllerName: {{ quote $g.controllerName }}
  description: Each Gateway has an address of its own.
{{- end }}
{{- if $hasSharedClass }}
{{- $parameters := print (include "narthex.fullname" .) "-shared" }}
---
apiVersion: v1
kind: ConfigMap
{{ include "narthex.metadata" (dict "root" . "name" $parameters) }}
data:
  share-address: "true"
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
{{ include "narthex.metadata" (dict "root" . "name" $g.sharedGatewayClass.name "isGlobal" true) }}
spec:
  controllerName: {{ quote $g.controllerName }}
  description: Gateways share the address of the Ingresses.
  parametersRef: {group: "", kind: ConfigMap, name: {{ $parameters }}, namespace: {{ include "narthex.namespace" . | quote }}}
{{- end }}
{{- end }}
