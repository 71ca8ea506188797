# What only an Ingress can do stays in one without paths.
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: partners
  namespace: shop
  annotations:
    nginx.ingress.kubernetes.io/auth-tls-secret: "shop/ca"
    nginx.ingress.kubernetes.io/auth-tls-match-cn: "CN=partner"
spec:
  ingressClassName: nginx
  tls: [{hosts: ["*.partners.test"], secretName: partners-tls}]
  rules:
  - host: "*.partners.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: open
  namespace: shop
spec:
  ingressClassName: nginx
  rules:
  - host: "open.partners.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: office
  namespace: shop
  annotations:
    nginx.ingress.kubernetes.io/server-snippet: "allow 10.0.0.0/8;\ndeny all;\n"
    nginx.ingress.kubernetes.io/server-alias: "intranet.test"
spec:
  ingressClassName: nginx
  rules:
  - host: "office.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: site
  namespace: shop
  annotations:
    nginx.ingress.kubernetes.io/from-to-www-redirect: "true"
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
  name: admin
  namespace: shop
  annotations:
    nginx.ingress.kubernetes.io/auth-type: "basic"
    nginx.ingress.kubernetes.io/auth-secret: "users"
spec:
  ingressClassName: nginx
  rules:
  - host: "admin.test"
    http:
      paths:
      - {path: "/admin", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: vault
  namespace: shop
  annotations:
    nginx.ingress.kubernetes.io/ssl-passthrough: "true"
spec:
  ingressClassName: nginx
  rules:
  - host: "vault.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: vault, port: {number: 8200}}}}
