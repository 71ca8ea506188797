{{- if .Values.aws.enabled }}
{{- $aws := .Values.aws }}
{{- $name := print (include "narthex.fullname" .) "-aws" }}
{{- $selector := include "narthex.selectorOf" (list . "aws") | fromYaml }}
{{- $flags := dict "cluster-name" (required "Set aws.clusterName" $aws.clusterName) "leader-election-id" $aws.electionID "webhook-name" $name }}
{{- with $aws.region }}{{ $_ := set $flags "aws-region" . }}{{ end }}
{{- with $aws.vpcId }}{{ $_ := set $flags "aws-vpc-id" . }}{{ end }}
{{- if .Values.alb.enabled }}
{{- if eq .Values.alb.ingressClassResource.name $aws.ingressClassResource.name }}
{{- fail "alb.enabled and aws.enabled would claim the same class. Give one another ingressClassResource.name" }}
{{- end }}
{{- $_ := set $flags "leave-class" .Values.alb.ingressClassResource.name }}
{{- end }}
{{- range keys $flags }}
{{- if and (hasKey $aws.extraArgs .) (ne . "leave-class") }}{{ fail (printf "The chart sets --%s, so take it out of aws.extraArgs" .) }}{{ end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
{{ include "narthex.metadata" (dict "root" . "name" $name "component" "aws") }}
spec:
  replicas: {{ $aws.replicaCount }}
  {{- if $aws.hostNetwork }}
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (dict) $selector $aws.podLabels | toYaml | nindent 8 }}
      annotations: {{- toYaml $aws.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: {{ $aws.serviceAccount.name | default $name }}
      {{- include "narthex.given" (list .Values "imagePullSecrets") | trim | nindent 6 }}
      {{- include "narthex.given" (list $aws "hostNetwork" "dnsPolicy" "nodeSelector" "tolerations" "affinity" "priorityClassName") | trim | nindent 6 }}
      # The token of an IAM role is mounted for this group.
      securityContext: {fsGroup: 82}
      containers:
        - name: narthex-aws
          image: {{ include "narthex.reference" (list $aws.image (include "narthex.registry" .) .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $aws.image.pullPolicy }}
          args:
            {{- print (include "narthex.flags" $flags) (include "narthex.flags" $aws.extraArgs) | trim | nindent 12 }}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            {{- with $aws.extraEnvs }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: webhook, containerPort: 9443}
            - {name: health, containerPort: 61779}
            {{- if not $aws.hostNetwork }}
            - {name: metrics, containerPort: 8080}
            {{- end }}
          livenessProbe: {httpGet: {path: /healthz, port: health}, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: health}, timeoutSeconds: 10}
          resources: {{- toYaml $aws.resources | nindent 12 }}
          securityContext:
            runAsNonRoot: true
            runAsUser: 101
            runAsGroup: 82
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            seccompProfile: {type: RuntimeDefault}
            capabilities: {drop: [ALL]}
---
{{- /* narthex-aws fills this Secret, and the webhook's caBundle. */}}
apiVersion: v1
kind: Secret
{{ include "narthex.metadata" (dict "root" . "name" $name "component" "aws") }}
---
apiVersion: v1
kind: Service
{{ include "narthex.metadata" (dict "root" . "name" $name "component" "aws") }}
spec:
  selector: {{- toYaml $selector | nindent 4 }}
  ports:
    - {name: https-webhook, port: 443, targetPort: webhook, appProtocol: https}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "narthex.metadata" (dict "root" . "name" $name "component" "aws" "isGlobal" true) }}
webhooks:
  {{- $hooks := list (list "readiness-gates" "pods" "pod" "pod-readiness-gate-inject") (list "quic-server-ids" "pods" "pod-server-id" "quic-server-id-inject") }}
  {{- if $aws.enableServiceMutatorWebhook }}{{ $hooks = append $hooks (list "services" "services" "service" "") }}{{ end }}
  {{- range $hook := $hooks }}
  - name: aws-{{ index $hook 0 }}.narthex.io
    failurePolicy: Ignore
    timeoutSeconds: 5
    {{- with index $hook 3 }}
    namespaceSelector:
      matchLabels: {elbv2.k8s.aws/{{ . }}: enabled}
    {{- else }}
    matchConditions:
      - name: plain-load-balancer
        expression: object.spec.type == 'LoadBalancer' && !has(object.spec.loadBalancerClass)
    {{- end }}
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: {{ $name }}, namespace: {{ include "narthex.namespace" $ }}, path: /mutate-v1-{{ index $hook 2 }}}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [{{ index $hook 1 }}], operations: [CREATE], scope: Namespaced}
  {{- end }}
{{- end }}
