{{- with .Values.defaultBackend }}
{{- if .enabled }}
{{- $labels := include "labels" "default-backend" }}
{{- $selector := include "selector" "default-backend" }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: ingress-nginx-backend}
---
apiVersion: v1
kind: Service
metadata: {name: ingress-nginx-defaultbackend, labels: {{ $labels }}}
spec:
  selector: {{ $selector }}
  ports: [{name: http, port: 80, protocol: TCP, targetPort: http, appProtocol: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingress-nginx-defaultbackend, labels: {{ $labels }}}
spec:
  selector: {matchLabels: {{ $selector }}}
  template:
    metadata: {labels: {{ $labels }}}
    spec:
      serviceAccountName: ingress-nginx-backend
      containers:
        - name: ingress-nginx-default-backend
          image: "{{ .image.repository }}:{{ .image.tag }}"
          ports: [{name: http, containerPort: 8080, protocol: TCP}]
{{- end }}
{{- end }}
