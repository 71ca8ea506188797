# Headers of requests and responses, from the ConfigMap and from annotations.
# flags: --watch-ingress-without-class --configmap=default/settings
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
data: {proxy-set-headers: default/to-pods, hide-headers: X-Powered-By, global-allowed-response-headers: X-Team}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: to-pods}
data: {X-Cluster: west}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: to-clients}
data: {X-Team: blue}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: request
  annotations:
    nginx.ingress.kubernetes.io/upstream-vhost: internal.test
    nginx.ingress.kubernetes.io/rewrite-target: /
    nginx.ingress.kubernetes.io/x-forwarded-prefix: /request
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: /request, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: response
  annotations:
    nginx.ingress.kubernetes.io/custom-headers: default/to-clients
    nginx.ingress.kubernetes.io/proxy-cookie-path: / /response
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: /response, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: cors
  annotations:
    nginx.ingress.kubernetes.io/enable-cors: "true"
    nginx.ingress.kubernetes.io/cors-allow-origin: https://app.test
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: /cors, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
