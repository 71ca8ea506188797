# Timeouts and retries. An annotation wins over the ConfigMap, unless it is invalid.
# flags: --watch-ingress-without-class --lb-address-pool=10.9.0.0/24 --configmap=default/settings
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: web, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{port: 8080}]
endpoints: [{addresses: [10.0.0.1]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {proxy-connect-timeout: "2"}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: inherited
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: /inherited, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: slow
  annotations:
    nginx.ingress.kubernetes.io/proxy-connect-timeout: "10"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "120"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: /slow, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: invalid
  annotations:
    nginx.ingress.kubernetes.io/proxy-read-timeout: 1h
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: /invalid, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: eager
  annotations:
    nginx.ingress.kubernetes.io/proxy-next-upstream: error http_503 non_idempotent
    nginx.ingress.kubernetes.io/proxy-next-upstream-tries: "5"
    nginx.ingress.kubernetes.io/proxy-next-upstream-timeout: "8"
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: /eager, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: once
  annotations:
    nginx.ingress.kubernetes.io/proxy-next-upstream: "off"
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: /once, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: idle
  annotations:
    kubernetes.io/ingress.class: alb
    alb.ingress.kubernetes.io/target-type: ip
    alb.ingress.kubernetes.io/load-balancer-attributes: idle_timeout.timeout_seconds=300
spec:
  rules:
  - host: alb.test
    http:
      paths:
      - {path: /, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
