# These cannot be converted without losing a guard, or are refused today.
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: broken
  namespace: shop
  annotations:
    nginx.ingress.kubernetes.io/allowlist-source-range: "the office"
spec:
  ingressClassName: nginx
  rules:
  - host: "broken.test"
    http:
      paths:
      - {path: "/admin", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: beside
  namespace: shop
  creationTimestamp: "2026-01-02T00:00:00Z"
spec:
  ingressClassName: nginx
  rules:
  - host: "broken.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: named
  namespace: shop
spec:
  ingressClassName: nginx
  rules:
  - host: "named.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: elsewhere, port: {name: http}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: vault
  namespace: shop
  annotations:
    nginx.ingress.kubernetes.io/ssl-passthrough: "true"
    nginx.ingress.kubernetes.io/allowlist-source-range: "10.0.0.0/8"
spec:
  ingressClassName: nginx
  rules:
  - host: "vault.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: vault, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: main
  namespace: shop
spec:
  ingressClassName: nginx
  rules:
  - host: "canary.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: main, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: next
  namespace: shop
  creationTimestamp: "2026-01-02T00:00:00Z"
  annotations:
    nginx.ingress.kubernetes.io/canary: "true"
    nginx.ingress.kubernetes.io/canary-weight: "50"
    nginx.ingress.kubernetes.io/allowlist-source-range: "10.0.0.0/8"
spec:
  ingressClassName: nginx
  rules:
  - host: "canary.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: next, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: fine
  namespace: shop
spec:
  ingressClassName: nginx
  rules:
  - host: "fine.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
