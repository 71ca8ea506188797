# certificate: listed listed.test
# certificate: wildcard *.wild.test
# certificate: late first.test
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: site
spec:
  ingressClassName: nginx
  tls:
  - {hosts: [listed.test, wrong.test, only-here.test], secretName: listed}
  - {secretName: wildcard}
  - {hosts: [absent.test], secretName: listd}
  - {hosts: [broken.test], secretName: broken}
  rules:
  - host: "listed.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
  - host: "a.wild.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
  - host: "a.b.wild.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
  - host: "wrong.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
  - host: "absent.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
  - host: "broken.test"
    http:
      paths:
      - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: oldest
  creationTimestamp: 2021-01-01T00:00:00Z
spec:
  ingressClassName: nginx
  rules:
  - host: "first.test"
    http:
      paths:
      - {path: "/a", pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: older
  creationTimestamp: 2022-01-01T00:00:00Z
spec:
  ingressClassName: nginx
  tls:
  - {hosts: [first.test]}
  rules:
  - host: "first.test"
    http:
      paths:
      - {path: "/b", pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: newer
  creationTimestamp: 2023-01-01T00:00:00Z
spec:
  ingressClassName: nginx
  tls:
  - {hosts: [first.test], secretName: late}
  rules:
  - host: "first.test"
    http:
      paths:
      - {path: "/c", pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Secret
metadata: {name: broken}
stringData: {tls.crt: text, tls.key: text}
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
