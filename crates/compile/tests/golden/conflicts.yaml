# The oldest wins, and of two as old, the greater name. A refusing rule yields to a working one.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: old
  creationTimestamp: 2021-01-01T00:00:00Z
spec:
  ingressClassName: nginx
  rules:
  - host: "a.test"
    http:
      paths:
      - {path: "/a", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/b/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: new
  creationTimestamp: 2022-01-01T00:00:00Z
spec:
  ingressClassName: nginx
  rules:
  - host: "a.test"
    http:
      paths:
      - {path: "/a", pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/b", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/c", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/shared", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: aaa
  creationTimestamp: 2022-01-01T00:00:00Z
spec:
  ingressClassName: nginx
  rules:
  - host: "a.test"
    http:
      paths:
      - {path: "/c", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: refusing
  annotations:
    nginx.ingress.kubernetes.io/modsecurity-snippet: "SecRuleEngine On"
spec:
  ingressClassName: nginx
  rules:
  - host: "a.test"
    http:
      paths:
      - {path: "/shared", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/own", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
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
