{{- define "narthex.servicePath" -}}
{{ .Values.controller.publishService.pathOverride | default (print (include "narthex.namespace" .) "/" (include "narthex.service" .)) }}
{{- end }}

{{/* The Service whose address goes into the status of Ingresses, if there is one. */}}
{{- define "narthex.publishedService" -}}
{{- $c := .Values.controller }}
{{- $service := $c.service }}
{{- $suffix := empty $service.external.enabled | ternary "-internal" "" }}
{{- $isPublished := and $service.enabled (or $service.external.enabled $service.internal.enabled) }}
{{- if not (include "narthex.isMoved" .) }}
{{- /* No client can use the address of another type. A moved release keeps the address that it showed. */}}
{{- $type := and $suffix $service.internal.type | default $service.type }}
{{- $isPublished = or $c.publishService.pathOverride (and $isPublished (eq $type "LoadBalancer")) }}
{{- end }}
{{- if $isPublished }}{{ include "narthex.servicePath" . }}{{ $suffix }}{{ end }}
{{- end }}

{{- define "narthex.arguments" -}}
{{- $c := .Values.controller }}
{{- $extra := $c.extraArgs | default dict }}
{{- $isMoved := include "narthex.isMoved" . }}
{{- $namespace := include "narthex.namespace" . }}
{{- $fullname := include "narthex.fullname" . }}
{{- $published := include "narthex.publishedService" . }}
{{- $peers := and (include "narthex.hasPeers" .) (print $namespace "/" (include "narthex.peers" .)) }}
{{- $mebibytes := dict "Mi" 1 "Gi" 1024 "Ti" 1048576 }}
{{- $flags := dict
  "buffer-space" (mul (regexFind "[0-9]+" $c.uploadVolumeSize) (get $mebibytes (regexFind ".i" $c.uploadVolumeSize)))
  "configmap" (print ($c.configMapNamespace | default $namespace) "/" (include "narthex.controller" .))
  "controller-class" $c.ingressClassResource.controllerValue
  "election-id" (include "narthex.lease" .)
  "post-shutdown-grace-period" 0
  "shutdown-grace-period" $c.shutdownGracePeriodSeconds
}}
{{- $optional := dict
  "default-backend-service" (and .Values.defaultBackend.enabled (print $namespace "/" (include "narthex.defaultBackend" .)))
  "disable-leader-election" $c.disableLeaderElection
  "election-ttl" $c.electionTTL
  "enable-http3" ($c.http3).enabled
  "enable-metrics" $c.metrics.enabled
  "enable-topology-aware-routing" $c.enableTopologyAwareRouting
  "gateway-address-pool" (.Values.gatewayApi).addressPool
  "gateway-controller-name" (include "narthex.otherControllerName" .)
  "health-check-path" (and (ne (toString $c.healthCheckPath) "/healthz") $c.healthCheckPath)
  "healthz-host" $c.healthCheckHost
  "http3-advertised-port" (and ($c.http3).enabled ($c.http3).advertisedPort)
  "ingress-class" $c.ingressClass
  "ingress-class-by-name" $c.ingressClassByName
  "lb-address-pool" (and .Values.alb.enabled .Values.alb.addressPool)
  "peer-port" (and $peers (ne (int ($c.peers).port) 10247) ($c.peers).port)
  "peer-secret" $peers
  "peer-service" $peers
  "publish-service" (and $c.publishService.enabled (not (hasKey $extra "publish-status-address")) $published)
  "redis-secret" (and ($c.redis).url ($c.redis).secretName (print $namespace "/" ($c.redis).secretName))
  "redis-url" ($c.redis).url
  "report-node-internal-ip-address" (and (or $c.hostNetwork (not $isMoved)) $c.reportNodeInternalIp)
  "serve-alb" (and .Values.alb.enabled (not .Values.alb.addressPool))
  "shadow" $c.shadow
  "tcp-services-configmap" (and .Values.tcp (print (($c.tcp).configMapNamespace | default $namespace) "/" $fullname "-tcp"))
  "udp-services-configmap" (and .Values.udp (print (($c.udp).configMapNamespace | default $namespace) "/" $fullname "-udp"))
  "watch-ingress-without-class" $c.watchIngressWithoutClass
  "watch-namespace" (include "narthex.watchedNamespace" .)
  "watch-namespace-selector" (and (not $c.scope.enabled) $c.scope.namespaceSelector)
}}
{{- if (.Values.f5).enabled }}
{{- $optional = merge $optional (dict
  "enable-snippets" .Values.f5.enableSnippets
  "enable-tls-passthrough" .Values.f5.enableTLSPassthrough
  "global-configuration" .Values.f5.globalConfiguration
  "nginx-configmaps" (print $namespace "/" $fullname "-f5")
  "serve-f5" true
  "wildcard-tls-secret" .Values.f5.wildcardTLSSecret
) }}
{{- end }}
{{- range $flag, $value := $optional }}{{ if $value }}{{ $_ := set $flags $flag $value }}{{ end }}{{ end }}
{{- if not $c.enableAnnotationValidations }}{{ $_ := set $flags "enable-annotation-validation" false }}{{ end }}
{{- /* In ingress-nginx's chart these values only declare ports, and extraArgs moves them. */}}
{{- if not $isMoved }}
{{- $_ := set $flags "http-port" $c.containerPort.http }}
{{- $_ := set $flags "https-port" $c.containerPort.https }}
{{- $_ := set $flags "healthz-port" $c.metrics.port }}
{{- if and $c.service.externalIPs (not $published) (not (hasKey $extra "publish-service")) }}
{{- $_ := set $flags "publish-status-address" (join "," $c.service.externalIPs) }}
{{- end }}
{{- end }}
{{- $webhook := include "narthex.webhookFlags" . | fromYaml }}
{{- include "narthex.flags" (include "narthex.merged" (list $flags $webhook $extra) | fromYaml) }}
{{- end }}

{{- define "narthex.webhookFlags" -}}
{{- $hook := .Values.controller.admissionWebhooks }}
{{- if include "narthex.hasWebhook" . }}
validating-webhook: ":{{ $hook.port }}"
{{- end }}
{{- if include "narthex.mountsCertificate" . }}
validating-webhook-certificate: {{ quote $hook.certificate }}
validating-webhook-key: {{ quote $hook.key }}
{{- end }}
{{- if include "narthex.makesCertificate" . }}
webhook-name: {{ include "narthex.webhookService" . }}
{{- if ne (include "narthex.webhook" .) (include "narthex.webhookService" .) }}
webhook-configuration: {{ include "narthex.webhook" . }}
{{- end }}
{{- end }}
{{- end }}
