# Standard fields do all of this.
---
apiVersion: v1
kind: ConfigMap
metadata: {name: ingress-nginx-controller, namespace: edge}
data:
  preserve-trailing-slash: "true"
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: site
  namespace: shop
spec:
  ingressClassName: nginx
  tls: [{hosts: ["shop.test"], secretName: site-tls}]
  rules:
  - host: "shop.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/docs/", pathType: Prefix, backend: {service: {name: docs, port: {number: 80}}}}
      - {path: "/ping", pathType: Exact, backend: {service: {name: web, port: {name: http}}}}
      - {path: "/a b", pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {ports: [{name: http, port: 80, targetPort: 8080}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: old
  namespace: shop
  annotations:
    nginx.ingress.kubernetes.io/permanent-redirect: "https://shop.test$request_uri"
spec:
  ingressClassName: nginx
  rules:
  - host: "old.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: vhost
  namespace: shop
  annotations:
    nginx.ingress.kubernetes.io/upstream-vhost: "inner.test"
    nginx.ingress.kubernetes.io/server-alias: "other.test,shop.test"
spec:
  ingressClassName: nginx
  rules:
  - host: "vhost.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 8080}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: fallback
  namespace: shop
spec:
  ingressClassName: nginx
  defaultBackend: {service: {name: web, port: {number: 80}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: theirs
  namespace: shop
spec:
  ingressClassName: traefik
  rules:
  - host: "theirs.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
