{{- /* The gate: a hook that runs `narthex check` on what this release is about to apply. */}}
{{- $c := .Values.controller }}
{{- $isAutomatic := eq (toString $c.check.enabled) "auto" }}
{{- if and $c.enabled (ternary (include "narthex.isMoved" .) $c.check.enabled $isAutomatic) }}
{{- $name := print (include "narthex.fullname" . | trunc 57 | trimSuffix "-") "-check" }}
{{- /* What lets the Jobs of ingress-nginx's chart run and reach the API server lets this one too. */}}
{{- $job := $c.admissionWebhooks.patch }}
{{- $hook := dict
  "helm.sh/hook" (ternary "pre-upgrade" "pre-install,pre-upgrade" $isAutomatic)
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded"
}}
{{- $before := dict "root" . "name" $name "component" "check" "annotations" (merge (dict "helm.sh/hook-weight" "-1") $hook) }}
{{- $role := empty .Values.rbac.scope | ternary "ClusterRole" "Role" }}
{{- $roleMetadata := include "narthex.metadata" (merge (dict "isGlobal" (not .Values.rbac.scope)) $before) }}
apiVersion: v1
kind: ServiceAccount
{{ include "narthex.metadata" $before }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
{{ $roleMetadata }}
rules:
  - {apiGroups: [""], resources: [configmaps, namespaces, nodes, secrets, services], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets, deployments], verbs: [list]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses, ingresses], verbs: [list]}
  - {apiGroups: [elbv2.k8s.aws], resources: [ingressclassparams], verbs: [list]}
  {{- if (.Values.f5).enabled }}
  - {apiGroups: [k8s.nginx.org], resources: [{{ include "narthex.f5Kinds" . }}, globalconfigurations], verbs: [list]}
  {{- end }}
  {{- if include "narthex.hasGateways" . }}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses, {{ include "narthex.gatewayKinds" . }}, referencegrants], verbs: [list]}
  - {apiGroups: [narthex.io], resources: [routesettings], verbs: [list]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
{{ $roleMetadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ include "narthex.namespace" . }}}
---
apiVersion: v1
kind: ConfigMap
{{ include "narthex.metadata" $before }}
data:
  manifests.yaml: |
    {{- range list "controller/workload.yaml" "controller/configmaps.yaml" "classes.yaml" }}
    {{- include (print $.Template.BasePath "/" .) $ | trim | nindent 4 }}
    {{- end }}
{{- if or $c.networkPolicy.enabled $job.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "narthex.metadata" $before }}
spec:
  podSelector:
    matchLabels: {{- include "narthex.selectorOf" (list . "check") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    - {}
{{- end }}
---
apiVersion: batch/v1
kind: Job
{{ include "narthex.metadata" (dict "root" . "name" $name "component" "check" "labels" $job.labels "annotations" (merge (dict "helm.sh/hook-output-log-policy" "hook-failed") $hook)) }}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{- include "narthex.labels" (list . "check" $job.labels) | nindent 8 }}
      {{- with $job.podAnnotations }}
      annotations: {{- include "narthex.texts" . | trim | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}
      {{- include "narthex.given" (list .Values "imagePullSecrets") | trim | nindent 6 }}
      {{- include "narthex.given" (list $c "nodeSelector") | trim | nindent 6 }}
      {{- include "narthex.given" (list $job "priorityClassName" "runtimeClassName") | trim | nindent 6 }}
      tolerations: {{ concat ($c.tolerations | default list) ($job.tolerations | default list) | uniq | toJson }}
      {{- /* The firewall's rules are checked with the files that the new pods will have. */}}
      {{- $ruleMounts := list }}
      {{- $ruleVolumes := dict }}
      {{- range $c.extraVolumeMounts }}
      {{- if include "narthex.hasRules" . }}
      {{- $ruleMounts = append $ruleMounts . }}
      {{- $_ := set $ruleVolumes .name true }}
      {{- end }}
      {{- end }}
      volumes:
        - {name: upgrade, configMap: {name: {{ $name }}}}
        {{- range $c.extraVolumes }}
        {{- if hasKey $ruleVolumes .name }}
        - {{ toJson . }}
        {{- end }}
        {{- end }}
      containers:
        - name: check
          image: {{ include "narthex.image" . | quote }}
          imagePullPolicy: {{ $c.image.pullPolicy }}
          args: [check, --fail-on={{ $c.check.failOn }}, --upgrade=/upgrade/manifests.yaml]
          {{- include "narthex.given" (list $c "resources") | trim | nindent 10 }}
          securityContext: {{- include "narthex.controller.securityContext" . | nindent 12 }}
          volumeMounts:
            - {name: upgrade, mountPath: /upgrade}
            {{- range $ruleMounts }}
            - {{ toJson . }}
            {{- end }}
{{- end }}
