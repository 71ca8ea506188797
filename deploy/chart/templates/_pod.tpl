{{- define "narthex.arguments" -}}
{{- $name := include "narthex.name" . }}
{{- $own := printf "%s/%s" .Release.Namespace $name }}
{{- $c := .Values.controller }}
{{- $units := dict "Mi" 1 "Gi" 1024 "Ti" 1048576 }}
{{- $flags := dict
  "buffer-space" (mul (regexFind "[0-9]+" $c.uploadVolumeSize) (get $units (regexFind ".i" $c.uploadVolumeSize)))
  "configmap" $own
  "controller-class" $c.ingressClassResource.controllerValue
  "election-id" (include "narthex.lease" .)
  "healthz-port" $c.metrics.port
  "http-port" $c.containerPort.http
  "https-port" $c.containerPort.https
  "post-shutdown-grace-period" 0
  "shutdown-grace-period" $c.shutdownGracePeriodSeconds
}}
{{- $isBalanced := and $c.service.enabled (eq $c.service.type "LoadBalancer") }}
{{- $published := $c.publishService.pathOverride | default (and $isBalanced (printf "%s/%s" .Release.Namespace (include "narthex.service" .))) }}
{{- $optional := dict
  "enable-metrics" $c.metrics.enabled
  "enable-topology-aware-routing" $c.enableTopologyAwareRouting
  "gateway-address-pool" (.Values.gatewayApi).addressPool
  "gateway-controller-name" (include "narthex.otherControllerName" .)
  "ingress-class" $c.ingressClass
  "ingress-class-by-name" $c.ingressClassByName
  "lb-address-pool" (and .Values.alb.enabled .Values.alb.addressPool)
  "publish-service" (and $c.publishService.enabled (not (hasKey $c.extraArgs "publish-status-address")) $published)
  "report-node-internal-ip-address" $c.reportNodeInternalIp
  "serve-alb" (and .Values.alb.enabled (not .Values.alb.addressPool))
  "shadow" $c.shadow
  "tcp-services-configmap" (and .Values.tcp (print $own "-tcp"))
  "udp-services-configmap" (and .Values.udp (print $own "-udp"))
  "validating-webhook" (and (include "narthex.hasWebhook" .) (print ":" $c.admissionWebhooks.port))
  "watch-ingress-without-class" $c.watchIngressWithoutClass
  "watch-namespace" (include "narthex.watchedNamespace" .)
  "watch-namespace-selector" (and (not $c.scope.enabled) $c.scope.namespaceSelector)
  "webhook-name" (and (include "narthex.hasWebhook" .) (print $name "-admission"))
}}
{{- range $flag, $value := $optional }}{{ if $value }}{{ $_ := set $flags $flag $value }}{{ end }}{{ end }}
{{- if not $c.enableAnnotationValidations }}{{ $_ := set $flags "enable-annotation-validation" false }}{{ end }}
{{- if and $c.service.externalIPs (not $published) (not (hasKey $c.extraArgs "publish-service")) }}
{{- $_ := set $flags "publish-status-address" (join "," $c.service.externalIPs) }}
{{- end }}
{{- range $flag, $value := $c.extraArgs }}{{ $_ := set $flags $flag $value }}{{ end }}
{{- include "narthex.flags" $flags }}
{{- end }}

{{- define "narthex.ports" -}}
{{- $c := .Values.controller }}
{{- $isOnHost := include "narthex.hasHostPorts" . }}
{{- range $name, $port := $c.containerPort }}
- name: {{ $name }}
  containerPort: {{ $port }}
  {{- if $isOnHost }}
  hostPort: {{ get $c.hostPort.ports $name }}
  {{- end }}
{{- end }}
{{- range $protocol, $ports := pick .Values "tcp" "udp" }}
{{- range $port, $_ := $ports }}
- name: {{ $port }}-{{ $protocol }}
  containerPort: {{ $port }}
  protocol: {{ upper $protocol }}
  {{- if $isOnHost }}
  hostPort: {{ $port }}
  {{- end }}
{{- end }}
{{- end }}
- name: metrics
  containerPort: {{ $c.metrics.port }}
{{- if include "narthex.hasWebhook" . }}
- name: webhook
  containerPort: {{ $c.admissionWebhooks.port }}
{{- end }}
{{- end }}

{{- define "narthex.pod" -}}
{{- $c := .Values.controller -}}
metadata:
  labels: {{- merge (include "narthex.selector" . | fromYaml) $c.podLabels .Values.commonLabels | toYaml | nindent 4 }}
  {{- with $c.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ include "narthex.serviceAccount" . }}
  terminationGracePeriodSeconds: {{ $c.terminationGracePeriodSeconds }}
  dnsPolicy: {{ $c.dnsPolicy | default (ternary "ClusterFirstWithHostNet" "ClusterFirst" $c.hostNetwork) }}
  {{- include "narthex.given" (list $c "hostNetwork" "affinity" "nodeSelector" "tolerations" "priorityClassName" "dnsConfig" "hostAliases") | trim | nindent 2 }}
  {{- with .Values.imagePullSecrets }}
  imagePullSecrets: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $c.podSecurityContext }}
  securityContext: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- if $c.topologySpreadConstraints }}
  topologySpreadConstraints: {{- tpl (toYaml $c.topologySpreadConstraints) . | nindent 4 }}
  {{- else if eq $c.kind "Deployment" }}
  topologySpreadConstraints:
    {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "narthex.selector" $ | nindent 10 }}
    {{- end }}
  {{- end }}
  {{- with $c.extraInitContainers }}
  initContainers: {{- toYaml . | nindent 4 }}
  {{- end }}
  containers:
    - name: controller
      image: {{ include "narthex.image" . | quote }}
      imagePullPolicy: {{ $c.image.pullPolicy }}
      args: {{- include "narthex.arguments" . | trim | nindent 8 }}
      env:
        - name: POD_NAME
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        - name: POD_NAMESPACE
          valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
        {{- with $c.extraEnvs }}{{ toYaml . | nindent 8 }}{{ end }}
      ports: {{- include "narthex.ports" . | trim | nindent 8 }}
      readinessProbe:
        httpGet: {path: {{ get $c.extraArgs "health-check-path" | default "/healthz" | quote }}, port: metrics}
        periodSeconds: 2
        failureThreshold: 5
      {{- /* A restart would not help a pod that waits for the API server or for a usable ConfigMap. */}}
      livenessProbe:
        tcpSocket: {port: metrics}
        failureThreshold: 5
      resources: {{- toYaml $c.resources | nindent 8 }}
      securityContext: {{- mergeOverwrite (include "narthex.securityContext" . | fromYaml) $c.containerSecurityContext | toYaml | nindent 8 }}
      volumeMounts:
        - {name: uploads, mountPath: /tmp}
        {{- with $c.extraVolumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
    {{- with $c.extraContainers }}{{ toYaml . | nindent 4 }}{{ end }}
  volumes:
    - name: uploads
      emptyDir: {sizeLimit: {{ $c.uploadVolumeSize }}}
    {{- with $c.extraVolumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
