# flags: --configmap=default/settings
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: inherits
spec:
  ingressClassName: nginx
  rules:
  - host: "a.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: overrides
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "8M"
    nginx.ingress.kubernetes.io/backend-protocol: "grpcs"
    nginx.ingress.kubernetes.io/force-ssl-redirect: "T"
    nginx.ingress.kubernetes.io/proxy-buffer-size: "16k"
    example.com/other: "x"
spec:
  ingressClassName: nginx
  rules:
  - host: "b.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: mistakes
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: "10MB"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "60s"
    nginx.ingress.kubernetes.io/rewrite-target: "/a?b=1"
    nginx.ingress.kubernetes.io/rewrite-taget: "/"
    nginx.ingress.kubernetes.io/keep-alive: "5"
    nginx.ingress.kubernetes.io/websocket-services: "web"
spec:
  ingressClassName: nginx
  rules:
  - host: "c.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  proxy-body-size: 2k
  worker-processes: many
  hsts-maxage: "1"
  use-regex: "true"
  log-format-upstream: $no_such
  reuse-port: "true"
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
