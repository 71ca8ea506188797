{{/* The kinds of Gateway API that are in a namespace and have a status. */}}
{{- define "narthex.gatewayKinds" -}}
gateways, listenersets, httproutes, grpcroutes, tlsroutes, tcproutes, udproutes, backendtlspolicies
{{- end }}

{{/* The kinds of F5's that have a status. */}}
{{- define "narthex.f5Kinds" -}}
virtualservers, virtualserverroutes, transportservers, policies
{{- end }}

{{/* For objects that are in no namespace. */}}
{{- define "narthex.rules.cluster" }}
- {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [list, watch]}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
{{- if or .Values.alb.enabled .Values.controller.scope.namespaceSelector (include "narthex.hasGateways" .) }}
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
{{- end }}
{{- if .Values.alb.enabled }}
- {apiGroups: [elbv2.k8s.aws], resources: [ingressclassparams], verbs: [list, watch]}
{{- end }}
{{- if include "narthex.hasGateways" . }}
- {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses], verbs: [list, watch]}
{{- if not .Values.controller.shadow }}
- {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses/status], verbs: [update]}
{{- end }}
{{- end }}
{{- end }}

{{- define "narthex.rules.webhook" }}
{{- if include "narthex.makesCertificate" . }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  resourceNames: [{{ include "narthex.webhook" . }}]
  verbs: [get]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations{{ if .Values.alb.enabled }}, mutatingwebhookconfigurations{{ end }}]
  resourceNames: [{{ include "narthex.webhook" . }}]
  verbs: [update]
{{- end }}
{{- end }}

{{/*
Wherever Ingresses and routes are served. A moved release must have no `get` on Ingresses: ingress-nginx's
last pod empties every status as it stops, and gets each Ingress first. narthex lists instead.
*/}}
{{- define "narthex.rules.ingresses" }}
- {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [{{ if not (include "narthex.isMoved" .) }}get, {{ end }}list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
- {apiGroups: [""], resources: [configmaps, secrets, services{{ if or .Values.alb.enabled (.Values.f5).enabled }}, pods{{ end }}], verbs: [list, watch]}
{{- if not .Values.controller.shadow }}
- {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [update]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
{{- if .Values.alb.enabled }}
- {apiGroups: [""], resources: [services], verbs: [get]}
- {apiGroups: [""], resources: [services/status], verbs: [update]}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
{{- end }}
{{- end }}
{{- if (.Values.f5).enabled }}
{{- $withStatus := include "narthex.f5Kinds" . | splitList ", " }}
- {apiGroups: [k8s.nginx.org], resources: [{{ join ", " $withStatus }}, globalconfigurations], verbs: [list, watch]}
{{- if not .Values.controller.shadow }}
- {apiGroups: [k8s.nginx.org], resources: [{{ join "/status, " $withStatus }}/status], verbs: [update]}
{{- end }}
{{- end }}
{{- if include "narthex.hasGateways" . }}
{{- $withStatus := include "narthex.gatewayKinds" . | splitList ", " }}
- {apiGroups: [gateway.networking.k8s.io], resources: [{{ join ", " $withStatus }}, referencegrants], verbs: [list, watch]}
- {apiGroups: [narthex.io], resources: [routesettings], verbs: [list, watch]}
{{- if not .Values.controller.shadow }}
- {apiGroups: [gateway.networking.k8s.io], resources: [{{ join "/status, " $withStatus }}/status], verbs: [update]}
{{- if include "narthex.hasGatewayServices" . }}
- {apiGroups: [""], resources: [services], verbs: [create, patch, delete]}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* In narthex's own namespace. */}}
{{- define "narthex.rules.own" }}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
{{- if .Values.controller.scope.enabled }}
- {apiGroups: [""], resources: [configmaps, secrets, services], verbs: [list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
{{- if (.Values.f5).enabled }}
- {apiGroups: [k8s.nginx.org], resources: [globalconfigurations], verbs: [list, watch]}
{{- end }}
{{- end }}
{{- if not .Values.controller.shadow }}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ include "narthex.lease" . }}], verbs: [get, update]}
{{- $hasGatewayServices := include "narthex.hasGatewayServices" . }}
{{- if or .Values.alb.enabled $hasGatewayServices }}
{{- $makesServices := or (and .Values.alb.enabled (not .Values.alb.addressPool)) (and $hasGatewayServices (not .Values.gatewayApi.addressPool)) }}
- {apiGroups: [""], resources: [services], verbs: [{{ if $makesServices }}create, patch, {{ end }}delete]}
- {apiGroups: [apps], resources: [replicasets], verbs: [get]}
{{- end }}
{{- end }}
{{- if include "narthex.makesCertificate" . }}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ include "narthex.webhookService" . }}], verbs: [get, update]}
{{- end }}
{{- if include "narthex.hasPeers" . }}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ include "narthex.peers" . }}], verbs: [get, update]}
{{- end }}
{{- end }}

{{/* What else ingress-nginx reads. Its pods have the same account, and must serve until they are replaced. */}}
{{- define "narthex.rules.oldPods" }}
- {apiGroups: [""], resources: [endpoints, pods], verbs: [list, watch]}
- {apiGroups: [""], resources: [services], verbs: [get]}
{{- if not .Values.controller.scope.enabled }}
- {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
{{- else }}
- {apiGroups: [""], resources: [namespaces], resourceNames: [{{ include "narthex.watchedNamespace" . | quote }}], verbs: [get]}
{{- end }}
{{- end }}

{{- define "narthex.rules.oldPodsOwn" }}
- {apiGroups: [""], resources: [configmaps, namespaces, secrets], verbs: [get]}
{{- end }}
