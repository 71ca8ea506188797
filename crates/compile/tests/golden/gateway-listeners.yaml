# certificate: tls a.test
# Listeners on the shared address that are not distinct, or not valid.
apiVersion: v1
kind: ConfigMap
metadata: {name: shared}
data: {share-address: "true"}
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
metadata: {name: one}
spec:
  gatewayClassName: shared
  allowedListeners: {namespaces: {from: Same}}
  listeners:
  - {name: http, protocol: HTTP, port: 80, hostname: a.test}
  - {name: http, protocol: HTTP, port: 80, hostname: namesake.test}
  - {name: contested, protocol: HTTP, port: 80, hostname: b.test}
  - {name: https, protocol: HTTPS, port: 443, hostname: a.test, tls: {certificateRefs: [{name: tls}]}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: two}
spec:
  gatewayClassName: shared
  listeners:
  - {name: contested, protocol: HTTP, port: 80, hostname: b.test}
  - {name: tcp, protocol: TCP, port: 5432}
  - {name: bare, protocol: HTTPS, port: 443, hostname: c.test, allowedRoutes: {kinds: [{kind: TCPRoute}]}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: team}
spec:
  parentRef: {name: one}
  listeners:
  - {name: late, protocol: HTTP, port: 80, hostname: a.test}
  - {name: free, protocol: HTTP, port: 80, hostname: "*.team.test"}
---
apiVersion: gateway.networking.k8s.io/v1
kind: ListenerSet
metadata: {name: guest, namespace: other}
spec:
  parentRef: {name: one, namespace: default}
  listeners: [{name: http, protocol: HTTP, port: 80, hostname: guest.test}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: moved}
spec:
  parentRefs: [{name: one}, {kind: ListenerSet, name: team}]
  rules: [{filters: [{type: RequestRedirect, requestRedirect: {hostname: new.test}}]}]
