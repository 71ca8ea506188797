apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop, namespace: demo}
spec:
  ingressClassName: nginx
  rules:
  - host: shop.localhost
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /cart, pathType: Prefix, backend: {service: {name: cart, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: api
  namespace: demo
  annotations:
    nginx.ingress.kubernetes.io/rewrite-target: /$1
spec:
  ingressClassName: nginx
  rules:
  - host: api.localhost
    http:
      paths:
      - {path: /v1/(.*), pathType: ImplementationSpecific, backend: {service: {name: cart, port: {number: 80}}}}
---
# The rest of the Ingresses are broken on purpose.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: mismatch
  namespace: demo
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: HTTPS
spec:
  ingressClassName: nginx
  rules:
  - host: mismatch.localhost
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: cart, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: colours, namespace: demo}
spec:
  ingressClassName: nginx
  rules:
  - host: colours.localhost
    http:
      paths:
      - {path: /blue, pathType: Prefix, backend: {service: {name: blue, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: orphan, namespace: demo}
spec:
  ingressClassName: ngnix
  rules:
  - host: orphan.localhost
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: mixed
  namespace: demo
  annotations:
    narthex.io/health-check-path: /
    narthex.io/health-check-interval: "5"
spec:
  ingressClassName: nginx
  rules:
  - host: mixed.localhost
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: mixed, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: typo, namespace: demo}
spec:
  ingressClassName: nginx
  rules:
  - host: typo.localhost
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: wbe, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: demo}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: cart, namespace: demo}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: blue, namespace: demo}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: mixed, namespace: demo}
spec: {ports: [{port: 80}]}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: nginx}
spec: {controller: k8s.io/ingress-nginx}
---
# This Gateway shares the ports of the Ingresses, so its route can take one path of their host.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge, namespace: demo}
spec:
  gatewayClassName: narthex-shared
  listeners:
  - {name: http, protocol: HTTP, port: 80}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: basket, namespace: demo}
spec:
  parentRefs: [{name: edge}]
  hostnames: [shop.localhost]
  rules:
  - matches:
    - path: {type: PathPrefix, value: /basket}
    filters:
    - type: URLRewrite
      urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /cart}}
    backendRefs: [{name: cart, port: 80}]
