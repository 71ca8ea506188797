# RouteSettings do the rest.
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: site
  namespace: shop
  annotations:
    nginx.ingress.kubernetes.io/limit-rps: "5"
    nginx.ingress.kubernetes.io/proxy-buffering: "on"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "300"
    nginx.ingress.kubernetes.io/enable-cors: "true"
    nginx.ingress.kubernetes.io/app-root: "/home"
    nginx.ingress.kubernetes.io/affinity: "cookie"
    narthex.io/health-check-path: "/up"
    cert-manager.io/cluster-issuer: "acme"
spec:
  ingressClassName: nginx
  tls: [{hosts: ["shop.test"], secretName: site-tls}]
  rules:
  - host: "shop.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/.well-known/acme-challenge", pathType: Prefix, backend: {service: {name: solver, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: admin
  namespace: staff
  creationTimestamp: "2026-01-02T00:00:00Z"
  annotations:
    nginx.ingress.kubernetes.io/auth-type: "basic"
    nginx.ingress.kubernetes.io/auth-secret: "users"
    nginx.ingress.kubernetes.io/allowlist-source-range: "10.0.0.0/8"
    nginx.ingress.kubernetes.io/configuration-snippet: "more_set_headers \"X-A: b\";\nproxy_set_header X-C d;\n"
spec:
  ingressClassName: nginx
  rules:
  - host: "shop.test"
    http:
      paths:
      - {path: "/admin", pathType: Prefix, backend: {service: {name: admin, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: sso
  namespace: shop
  annotations:
    nginx.ingress.kubernetes.io/auth-url: "http://auth.sso.svc/check"
    nginx.ingress.kubernetes.io/auth-signin: "https://login.test/start"
    nginx.ingress.kubernetes.io/backend-protocol: "HTTPS"
    nginx.ingress.kubernetes.io/proxy-ssl-secret: "shop/ca"
    nginx.ingress.kubernetes.io/proxy-ssl-verify: "on"
spec:
  ingressClassName: nginx
  rules:
  - host: "sso.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: api
  namespace: other
  creationTimestamp: "2026-01-02T00:00:00Z"
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: "HTTPS"
spec:
  ingressClassName: nginx
  rules:
  - host: "sso.test"
    http:
      paths:
      - {path: "/api", pathType: Prefix, backend: {service: {name: api, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: anywhere
  namespace: shop
  annotations:
    nginx.ingress.kubernetes.io/server-alias: "alias.test"
spec:
  ingressClassName: nginx
  rules:
  - http:
      paths:
      - {path: "/any", pathType: Prefix, backend: {service: {name: any, port: {number: 80}}}}
