# flags: --default-backend-service=default/web
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: own
  creationTimestamp: 2021-01-01T00:00:00Z
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "2m"
spec:
  ingressClassName: nginx
  defaultBackend: {service: {name: web, port: {number: 80}}}
  rules:
  - host: "own.test"
    http:
      paths:
      - {path: "/a", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: global
  creationTimestamp: 2022-01-01T00:00:00Z
spec:
  ingressClassName: nginx
  rules:
  - host: "global.test"
    http:
      paths:
      - {path: "/a", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
  - host: "own.test"
    http:
      paths:
      - {path: "/b", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: hostless
  creationTimestamp: 2021-01-01T00:00:00Z
spec:
  ingressClassName: nginx
  rules:
  - http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/any", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: catch-all
  creationTimestamp: 2022-01-01T00:00:00Z
  annotations:
    nginx.ingress.kubernetes.io/rewrite-target: "/ignored"
spec:
  ingressClassName: nginx
  defaultBackend: {service: {name: web, port: {number: 80}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: second-catch-all
  creationTimestamp: 2023-01-01T00:00:00Z
spec:
  ingressClassName: nginx
  defaultBackend: {service: {name: web, port: {number: 80}}}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: nginx}
spec: {controller: k8s.io/ingress-nginx}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: web, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{port: 8080}]
endpoints: [{addresses: [10.0.0.1]}]
