# Exact paths, then the longest prefix, and a redirect for each path with a final slash.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: site
spec:
  ingressClassName: nginx
  rules:
  - host: "a.test"
    http:
      paths:
      - {path: "/shop", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/shop/cart", pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/docs/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/about/", pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/c/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/assets", pathType: Prefix, backend: {resource: {kind: Bucket, name: assets}}}
  - host: "b.test"
    http:
      paths:
      - {path: "", pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/", pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: exact
spec:
  ingressClassName: nginx
  rules:
  - host: "a.test"
    http:
      paths:
      - {path: "/shop", pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
      - {path: "/c", pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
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
