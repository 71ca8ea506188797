# These convert, and do not stay quite the same.
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: site
  namespace: shop
  annotations:
    nginx.ingress.kubernetes.io/affinity: "cookie"
spec:
  ingressClassName: nginx
  rules:
  - host: "shop.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: next
  namespace: shop
  creationTimestamp: "2026-01-02T00:00:00Z"
  annotations:
    nginx.ingress.kubernetes.io/canary: "true"
    nginx.ingress.kubernetes.io/canary-weight: "10"
spec:
  ingressClassName: nginx
  rules:
  - host: "shop.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: next, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: framed
  namespace: shop
  annotations:
    nginx.ingress.kubernetes.io/server-snippet: "add_header X-Frame-Options DENY;"
spec:
  ingressClassName: nginx
  rules:
  - host: "framed.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: framed, port: {number: 80}}}}
