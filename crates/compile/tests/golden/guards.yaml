# Protection that cannot be applied refuses traffic.
# flags: --watch-ingress-without-class
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: ExternalName, externalName: web.example.com, ports: [{port: 80}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: range
  annotations:
    nginx.ingress.kubernetes.io/allowlist-source-range: "10.0.0.0/99"
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: /range, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: users
  annotations:
    nginx.ingress.kubernetes.io/auth-type: "basic"
    nginx.ingress.kubernetes.io/auth-secret: "missing"
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: /users, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: foreign
  annotations:
    nginx.ingress.kubernetes.io/auth-type: "basic"
    nginx.ingress.kubernetes.io/auth-secret: "other/users"
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: /foreign, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: clients
  annotations:
    nginx.ingress.kubernetes.io/auth-tls-secret: "default/missing"
spec:
  rules:
  - host: b.test
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: snippet
  annotations:
    nginx.ingress.kubernetes.io/configuration-snippet: "deny all;"
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: /snippet, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
