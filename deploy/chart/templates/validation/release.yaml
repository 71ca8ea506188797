{{- /* Compares with what is running, where Helm can look. No object depends on what it finds. */}}
{{- if and .Release.IsUpgrade .Values.controller.enabled (not .Values.controller.shadow) }}
{{- $name := include "narthex.name" . }}
{{- $controller := include "narthex.controller" . }}
{{- $isKept := false }}
{{- $renamed := "" }}
{{- range $kind := list "Deployment" "DaemonSet" }}
{{- range (lookup "apps/v1" $kind (include "narthex.namespace" $) "").items }}
{{- $selector := .spec.selector.matchLabels | default dict }}
{{- $arguments := (first .spec.template.spec.containers).args | default list }}
{{- if and (eq (get $selector "app.kubernetes.io/instance") $.Release.Name) (contains "--election-id=" (join " " $arguments)) }}
{{- $oldName := get $selector "app.kubernetes.io/name" }}
{{- $isNginx := has "/nginx-ingress-controller" $arguments }}
{{- if ne $oldName $name }}
{{- $renamed = printf "Add --set nameOverride=%s. Without it, this upgrade would replace the %s %s and its Services, and their load balancers" $oldName $kind .metadata.name }}
{{- else if and $isNginx (ne .metadata.name $controller) }}
{{- $renamed = printf "This upgrade would replace the %s %s and its Services with %s. Give it the old fullnameOverride and controller.name" $kind .metadata.name $controller }}
{{- else }}
{{- $isKept = true }}
{{- $keepsStatus := or (has "--update-status-on-shutdown=false" $arguments) (has "--update-status=false" $arguments) }}
{{- if and $isNginx (not $.Values.rbac.create) (not $keepsStatus) }}
{{- fail "With rbac.create=false, this chart cannot keep ingress-nginx's last pod from emptying the status of every Ingress. First upgrade with the old chart and --set-string controller.extraArgs.update-status-on-shutdown=false" }}
{{- end }}
{{- /* Applied on the client's side, two ports of one number count as one: UDP is not added, and TCP goes with it. */}}
{{- $isServerSide := false }}
{{- range .metadata.managedFields }}{{ if and (eq .manager "helm") (eq .operation "Apply") }}{{ $isServerSide = true }}{{ end }}{{ end }}
{{- $changesHttp3 := ne (has "--enable-http3=true" $arguments) (not (empty (include "narthex.hasHttp3" $))) }}
{{- if and $changesHttp3 (eq .metadata.name $controller) (not (and $isServerSide (semverCompare ">=4.0.0-0" $.Capabilities.HelmVersion.Version))) }}
{{- fail "Only server-side apply changes controller.http3.enabled without spoiling the port for HTTPS. First upgrade with Helm 4, --server-side=true and the old value" }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- /* An umbrella chart may have several controllers. One that adds narthex to them says so with its name. */}}
{{- if and $renamed (not $isKept) (ne (toString .Values.nameOverride) "narthex") }}
{{- fail $renamed }}
{{- end }}
{{- end }}
