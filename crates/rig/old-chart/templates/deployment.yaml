{{- $c := .Values.controller }}
{{- $labels := include "labels" "controller" }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingress-nginx-controller, labels: {{ $labels }}}
spec:
  replicas: {{ $c.replicaCount }}
  selector: {matchLabels: {{ include "selector" "controller" }}}
  template:
    metadata: {labels: {{ $labels }}}
    spec:
      serviceAccountName: ingress-nginx
      terminationGracePeriodSeconds: 300
      {{- if $c.admissionWebhooks.enabled }}
      volumes: [{name: webhook-cert, secret: {secretName: ingress-nginx-admission}}]
      {{- end }}
      containers:
        - name: controller
          image: "{{ $c.image.repository }}:{{ $c.image.tag }}"
          args:
            - /nginx-ingress-controller
            - --publish-service=$(POD_NAMESPACE)/ingress-nginx-controller
            - --election-id=ingress-nginx-leader
            - --controller-class={{ $c.ingressClassResource.controllerValue }}
            - --ingress-class={{ $c.ingressClass }}
            - --configmap=$(POD_NAMESPACE)/ingress-nginx-controller
            {{- if .Values.defaultBackend.enabled }}
            - --default-backend-service=$(POD_NAMESPACE)/ingress-nginx-defaultbackend
            {{- end }}
            {{- if .Values.tcp }}
            - --tcp-services-configmap=$(POD_NAMESPACE)/ingress-nginx-tcp
            {{- end }}
            {{- if $c.admissionWebhooks.enabled }}
            - --validating-webhook=:8443
            - --validating-webhook-certificate=/usr/local/certificates/cert
            - --validating-webhook-key=/usr/local/certificates/key
            {{- end }}
            {{- if $c.watchIngressWithoutClass }}
            - --watch-ingress-without-class=true
            {{- end }}
            {{- if $c.metrics.enabled }}
            - --enable-metrics=true
            {{- end }}
            {{- range $name, $value := $c.extraArgs }}
            - --{{ $name }}={{ $value }}
            {{- end }}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: LD_PRELOAD, value: /usr/local/lib/libmimalloc.so}
          ports:
            - {name: http, containerPort: 80, protocol: TCP}
            - {name: https, containerPort: 443, protocol: TCP}
            {{- if $c.metrics.enabled }}
            - {name: metrics, containerPort: 10254, protocol: TCP}
            {{- end }}
            {{- if $c.admissionWebhooks.enabled }}
            - {name: webhook, containerPort: 8443, protocol: TCP}
            {{- end }}
            {{- range $port, $_ := .Values.tcp }}
            - {name: {{ $port }}-tcp, containerPort: {{ $port }}, protocol: TCP}
            {{- end }}
          lifecycle: {preStop: {exec: {command: [/wait-shutdown]}}}
          livenessProbe: {httpGet: {path: /healthz, port: 10254}, initialDelaySeconds: 10, failureThreshold: 5}
          readinessProbe: {httpGet: {path: /healthz, port: 10254}, initialDelaySeconds: {{ $c.readinessProbe.initialDelaySeconds }}, failureThreshold: 3}
          resources: {requests: {cpu: 100m, memory: 90Mi}}
          {{- if $c.admissionWebhooks.enabled }}
          volumeMounts: [{name: webhook-cert, mountPath: /usr/local/certificates/, readOnly: true}]
          {{- end }}
          securityContext:
            runAsNonRoot: true
            runAsUser: 101
            runAsGroup: 82
            allowPrivilegeEscalation: false
            seccompProfile: {type: RuntimeDefault}
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
