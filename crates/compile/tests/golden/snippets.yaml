# flags: --watch-ingress-without-class --configmap=default/settings
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {allow-snippet-annotations: "true", annotations-risk-level: Critical}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: locations
  annotations:
    nginx.ingress.kubernetes.io/server-snippet: |
      location ~ \.env$ { return 404; }
      location = /docs { return 410; }
      location /files {
        root /var/www;
      }
      sendfile on;
    nginx.ingress.kubernetes.io/configuration-snippet: |
      return 301 https://new.test$request_uri;
spec:
  rules:
  - host: locations.test
    http:
      paths:
      - {path: /docs, pathType: Prefix, backend: {service: {name: absent, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: mistakes
  annotations:
    nginx.ingress.kubernetes.io/configuration-snippet: |
      more_set_header "X-A: 1";
      rewrite ^/(a /b;
      proxy_set_header X-B $undeclared;
      set $pass_port 443;
    nginx.ingress.kubernetes.io/server-snippet: |
      location /a { return 403 }
spec:
  rules:
  - host: mistakes.test
