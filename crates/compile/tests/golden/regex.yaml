# One Ingress turns a whole host into regular expressions, ordered by the length of their text.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: plain
  creationTimestamp: 2021-01-01T00:00:00Z
spec:
  ingressClassName: nginx
  rules:
  - host: "a.test"
    http:
      paths:
      - {path: "/plain", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/plain", pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/users/{id}", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
  - host: "untouched.test"
    http:
      paths:
      - {path: "/plain", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: regex
  creationTimestamp: 2022-01-01T00:00:00Z
  annotations:
    nginx.ingress.kubernetes.io/use-regex: "true"
spec:
  ingressClassName: nginx
  rules:
  - host: "a.test"
    http:
      paths:
      - {path: "/v[0-9]+", pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/(?!admin)(.*)/edit", pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/admin(unclosed", pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: rewrite
  annotations:
    nginx.ingress.kubernetes.io/rewrite-target: "/$1"
spec:
  ingressClassName: nginx
  rules:
  - host: "b.test"
    http:
      paths:
      - {path: "/api/(.*)", pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: same
  annotations:
    nginx.ingress.kubernetes.io/rewrite-target: "/"
spec:
  ingressClassName: nginx
  rules:
  - host: "c.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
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
