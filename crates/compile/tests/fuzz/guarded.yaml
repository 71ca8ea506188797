# Each way to the Service "secret" has a guard, and the open routes read all that a client can send.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: open
  annotations:
    nginx.ingress.kubernetes.io/affinity: cookie
    nginx.ingress.kubernetes.io/enable-cors: "true"
    nginx.ingress.kubernetes.io/enable-opentelemetry: "true"
    nginx.ingress.kubernetes.io/limit-rps: "5"
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: canary
  annotations:
    nginx.ingress.kubernetes.io/canary: "true"
    nginx.ingress.kubernetes.io/canary-by-cookie: beta
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: beta, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: rewritten
  annotations:
    nginx.ingress.kubernetes.io/rewrite-target: /new/$1
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: "/old/(.*)", pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: listed
  annotations:
    nginx.ingress.kubernetes.io/whitelist-source-range: 192.0.2.0/24
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: "/listed", pathType: Prefix, backend: {service: {name: secret, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: digest
  annotations:
    nginx.ingress.kubernetes.io/auth-type: digest
    nginx.ingress.kubernetes.io/auth-secret: users
    nginx.ingress.kubernetes.io/auth-realm: shop
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: "/digest", pathType: Prefix, backend: {service: {name: secret, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: basic
  annotations:
    nginx.ingress.kubernetes.io/auth-type: basic
    nginx.ingress.kubernetes.io/auth-secret: users
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: "/basic", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: token
  annotations:
    kubernetes.io/ingress.class: alb
    alb.ingress.kubernetes.io/target-type: ip
    alb.ingress.kubernetes.io/jwt-validation: '{"jwksEndpoint": "https://keys.test/", "issuer": "us"}'
spec:
  rules:
  - host: a.test
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Secret
metadata: {name: users}
stringData: {auth: "ann:shop:0123456789abcdef0123456789abcdef"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: edge}
data: {use-gzip: "true"}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: web, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{port: 80}]
endpoints: [{addresses: [10.0.0.1]}]
---
{apiVersion: v1, kind: Service, metadata: {name: beta}, spec: {ports: [{port: 80}]}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: beta, labels: {kubernetes.io/service-name: beta}}
addressType: IPv4
ports: [{port: 80}]
endpoints: [{addresses: [10.0.0.1]}]
---
{apiVersion: v1, kind: Service, metadata: {name: secret}, spec: {ports: [{port: 80}]}}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: secret, labels: {kubernetes.io/service-name: secret}}
addressType: IPv4
ports: [{port: 80}]
endpoints: [{addresses: [10.0.0.1]}]
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Service, metadata: {name: secret-route}, spec: {type: ExternalName, externalName: secret.test}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {share-address: "true"}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: shared}
spec:
  controllerName: narthex.io/gateway
  parametersRef: {group: "", kind: ConfigMap, namespace: default, name: shared}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: main}
spec:
  gatewayClassName: shared
  listeners: [{name: http, protocol: HTTP, port: 80}]
---
apiVersion: narthex.io/v1alpha1
kind: RouteSettings
metadata: {name: listed}
spec:
  settings: {allowlist-source-range: 192.0.2.0/24}
---
apiVersion: v1
kind: Service
metadata: {name: open-route}
spec: {type: ExternalName, externalName: open.test}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: main}
spec:
  parentRefs: [{name: main}]
  hostnames: [a.test, "*.test"]
  rules:
  - matches:
    - path: {value: /route}
    - path: {value: /query}
      queryParams: [{name: a, value: b}]
    filters:
    - {type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /new}}}
    - {type: CORS, cors: {allowOrigins: ["https://*.test"], allowHeaders: ["*"]}}
    backendRefs: [{name: open-route, port: 80}]
  - matches: [{path: {value: /moved}}]
    filters: [{type: RequestRedirect, requestRedirect: {scheme: https}}]
  - matches:
    - path: {value: /route/listed}
    - path: {type: RegularExpression, value: "/route/[0-9]+/listed.*"}
    filters: [{type: ExtensionRef, extensionRef: {group: narthex.io, kind: RouteSettings, name: listed}}]
    backendRefs: [{name: secret-route, port: 80}]
