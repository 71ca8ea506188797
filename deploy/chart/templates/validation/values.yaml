{{- /* Helm renders this file first, as it goes through the deepest folders from Z to A. */}}
{{- if not (and (hasKey .Values "alb") (hasKey .Values "defaultBackend")) }}
{{- fail "--reuse-values keeps the defaults of the old chart and leaves out this one's. Use --reset-then-reuse-values, or give your values with -f" }}
{{- end }}
{{- $c := .Values.controller }}
{{- if and (include "narthex.hasHttp3" .) (eq $c.service.type "NodePort") (not $c.service.nodePorts.https) (not $c.http3.advertisedPort) }}
{{- fail "Clients try HTTP/3 on the port that they have dialled, and an upgrade would give UDP another node port. Set controller.service.nodePorts.https, which then holds for both" }}
{{- end }}
{{- if $c.enabled }}
{{- $extra := $c.extraArgs | default dict }}
{{- $isMoved := include "narthex.isMoved" . }}
{{- if not (has $c.kind (list "Deployment" "DaemonSet")) }}
{{- fail "Set controller.kind to Deployment or DaemonSet" }}
{{- end }}

{{- /* ingress-nginx's chart ignores these, and so does a moved release. */}}
{{- if not $isMoved }}
{{- with $c.metrics }}
{{- if and (not .enabled) (or .serviceMonitor.enabled .prometheusRule.enabled .dashboard.enabled) }}
{{- fail "Set controller.metrics.enabled too, as there would be nothing to monitor" }}
{{- end }}
{{- end }}
{{- if and $c.service.internal.enabled (not $c.service.internal.annotations) }}
{{- fail "Set controller.service.internal.annotations to what makes a load balancer internal in your cloud" }}
{{- end }}
{{- end }}

{{- if .Values.rbac.create }}
{{- if and .Values.rbac.scope (not $c.scope.enabled) }}
{{- fail "rbac.scope gives rights in one namespace, so set controller.scope.enabled too" }}
{{- end }}
{{- $values := dict "serve-alb" "alb.enabled" "serve-f5" "f5.enabled" "lb-address-pool" "alb.addressPool" "gateway-address-pool" "gatewayApi.addressPool" }}
{{- if not $isMoved }}
{{- $values = merge $values (dict "election-id" "controller.electionID" "watch-namespace-selector" "controller.scope.namespaceSelector") }}
{{- end }}
{{- range $flag, $value := $values }}
{{- if hasKey $extra $flag }}{{ fail (printf "Set %s instead of extraArgs.%s, so that the roles follow it" $value $flag) }}{{ end }}
{{- end }}
{{- $namespace := include "narthex.namespace" . }}
{{- with and (not $isMoved) (include "narthex.watchedNamespace" .) }}
{{- $watched := . }}
{{- range pick $extra "configmap" "default-backend-service" "default-ssl-certificate" | values | concat (list $c.publishService.pathOverride) | compact }}
{{- if not (has (splitList "/" . | first) (list $watched $namespace "$(POD_NAMESPACE)")) }}
{{- fail (printf "%s is outside controller.scope. Move it to %s or %s" . $watched $namespace) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
