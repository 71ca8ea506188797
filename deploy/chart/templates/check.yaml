{{- if .Values.controller.enabled }}
{{- with .Values.controller }}
{{- if .check.enabled }}
{{- $name := print (include "narthex.name" $) "-check" }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $before := dict "root" $ "name" $name "annotations" (merge (dict "helm.sh/hook-weight" "-1") $hook) }}
apiVersion: v1
kind: ServiceAccount
{{ include "narthex.metadata" $before }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "narthex.metadata" (merge (dict "isGlobal" true) $before) }}
rules:
  - {apiGroups: [""], resources: [configmaps, namespaces, nodes, secrets, services], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets, deployments], verbs: [list]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses, ingresses], verbs: [list]}
  - {apiGroups: [elbv2.k8s.aws], resources: [ingressclassparams], verbs: [list]}
  {{- if include "narthex.hasGateways" $ }}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses, {{ include "narthex.gatewayKinds" $ }}, referencegrants], verbs: [list]}
  - {apiGroups: [narthex.io], resources: [routesettings], verbs: [list]}
  {{- end }}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "narthex.metadata" (merge (dict "isGlobal" true) $before) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
{{ include "narthex.metadata" (dict "root" $ "name" $name "annotations" $hook) }}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}
      {{- include "narthex.given" (list . "nodeSelector" "tolerations") | trim | nindent 6 }}
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      containers:
        - name: check
          image: {{ include "narthex.image" $ | quote }}
          imagePullPolicy: {{ .image.pullPolicy }}
          securityContext: {{- include "narthex.securityContext" $ | nindent 12 }}
          args:
            - check
            - --fail-on={{ .check.failOn }}
            {{- if not $.Values.alb.enabled }}
            - --serve-alb=false
            {{- end }}
            {{- with include "narthex.otherControllerName" $ }}
            - {{ print "--gateway-controller-name=" . | quote }}
            {{- end }}
            {{- include "narthex.flags" (pick .extraArgs "configmap" "ignore-unsupported" "certificate-arn" "trust-store") | trim | nindent 12 }}
{{- end }}
{{- end }}
{{- end }}
