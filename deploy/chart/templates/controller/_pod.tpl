{{- define "narthex.podSecurityContext" -}}
{{- $sysctls := list }}
{{- range $name, $value := .sysctls }}
{{- $sysctls = append $sysctls (dict "name" $name "value" (include "narthex.text" $value)) }}
{{- end }}
{{- if or .podSecurityContext $sysctls }}
{{- include "narthex.merged" (list .podSecurityContext (and $sysctls (dict "sysctls" $sysctls))) }}
{{- end }}
{{- end }}

{{- define "narthex.pod" -}}
{{- $c := .Values.controller }}
{{- $isMoved := include "narthex.isMoved" . -}}
metadata:
  labels: {{- include "narthex.labels" (list . "controller" $c.labels $c.podLabels (include "narthex.selector" . | fromYaml)) | nindent 4 }}
  {{- with $c.podAnnotations }}
  annotations: {{- include "narthex.texts" . | trim | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ include "narthex.serviceAccount" . }}
  automountServiceAccountToken: {{ .Values.serviceAccount.automountServiceAccountToken }}
  terminationGracePeriodSeconds: {{ $c.terminationGracePeriodSeconds }}
  dnsPolicy: {{ $c.dnsPolicy | default (and $c.hostNetwork (not $isMoved) "ClusterFirstWithHostNet") | default "ClusterFirst" }}
  {{- include "narthex.given" (list $c "hostNetwork" "hostname" "nodeSelector" "tolerations" "priorityClassName" "runtimeClassName" "dnsConfig" "shareProcessNamespace") | trim | nindent 2 }}
  {{- with include "narthex.given" (list $c "affinity" "hostAliases" "topologySpreadConstraints") }}
  {{- tpl . $ | trim | nindent 2 }}
  {{- end }}
  {{- if and (eq $c.kind "Deployment") (not $c.topologySpreadConstraints) (not $isMoved) }}
  topologySpreadConstraints:
    {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "narthex.selector" $ | nindent 10 }}
    {{- end }}
  {{- end }}
  {{- with .Values.imagePullSecrets }}
  imagePullSecrets: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with include "narthex.podSecurityContext" $c }}
  securityContext: {{- nindent 4 . }}
  {{- end }}
  {{- with $c.extraInitContainers }}
  initContainers: {{- tpl (toYaml .) $ | nindent 4 }}
  {{- end }}
  containers:
    - {{ include "narthex.container" . | indent 6 | trim }}
    {{- with $c.extraContainers }}{{ toYaml . | nindent 4 }}{{ end }}
  volumes:
    {{- if include "narthex.hasUploadVolume" . }}
    - name: uploads
      emptyDir: {sizeLimit: {{ $c.uploadVolumeSize }}}
    {{- end }}
    {{- if include "narthex.mountsCertificate" . }}
    - name: webhook-cert
      secret:
        secretName: {{ include "narthex.webhook" . }}
        {{- if $c.admissionWebhooks.certManager.enabled }}
        items: [{key: tls.crt, path: cert}, {key: tls.key, path: key}]
        {{- else if include "narthex.makesCertificate" . }}
        optional: true
        {{- end }}
    {{- end }}
    {{- with $c.extraVolumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
