# flags: --gateway-address-pool=10.8.0.1/32
# The order of rules, and what becomes of those that are not valid.
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: own}
spec: {controllerName: narthex.io/gateway}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: main}
spec:
  gatewayClassName: own
  listeners: [{name: http, protocol: HTTP, port: 80}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: ExternalName, externalName: web.test}
---
apiVersion: narthex.io/v1alpha1
kind: RouteSettings
metadata: {name: staff}
spec:
  settings: {allowlist-source-range: 192.0.2.0/24, limit-rpz: "1"}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: valid}
spec:
  parentRefs: [{name: main}]
  hostnames: [a.test]
  rules:
  - matches:
    - path: {value: /a}
    - path: {value: /a}
      queryParams: [{name: q, value: "1"}]
    - path: {value: /a}
      headers: [{name: h, value: "1"}, {name: H, value: ignored}]
    - path: {value: /a/}
      method: POST
    filters:
    - {type: URLRewrite, urlRewrite: {hostname: b.test, path: {type: ReplacePrefixMatch, replacePrefixMatch: /b}}}
    - {type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: a, value: b}], remove: [c]}}
    - {type: RequestMirror, requestMirror: {backendRef: {name: web, port: 81}, fraction: {numerator: 1, denominator: 3}}}
    - {type: CORS, cors: {allowOrigins: ["https://*.test"], allowMethods: [GET], maxAge: 60}}
    backendRefs: [{name: web, port: 80, weight: 3}, {name: wbe, port: 80}]
    timeouts: {request: 10s}
    retry: {codes: [503], attempts: 1, backoff: 1s}
  - matches:
    - path: {type: RegularExpression, value: "/a/[0-9]+"}
    - path: {type: Exact, value: /a}
    - path: {type: Exact, value: /a}
    filters: [{type: RequestRedirect, requestRedirect: {scheme: https, port: 8443, statusCode: 308}}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: invalid}
spec:
  parentRefs: [{name: main}, {name: main, sectionName: https}, {name: mian}]
  hostnames: [b.test]
  rules:
  - matches: [{path: {value: /missing}}]
    filters: [{type: ExtensionRef, extensionRef: {group: narthex.io, kind: RouteSettings, name: staf}}]
  - matches: [{path: {type: RegularExpression, value: "/guarded/("}}]
    filters: [{type: ExtensionRef, extensionRef: {group: narthex.io, kind: RouteSettings, name: staff}}]
  - matches: [{path: {value: /slow}}]
    timeouts: {request: soon}
  - matches: [{path: {value: /far}}]
    backendRefs: [{name: web, namespace: other, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {name: calls}
spec:
  parentRefs: [{name: main}]
  hostnames: [c.test]
  rules:
  - matches: [{}, {method: {method: List}}, {method: {service: Shop}}, {method: {service: Shop, method: Buy}}]
    backendRefs: [{name: web, port: 82}]
