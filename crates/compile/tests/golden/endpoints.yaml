# A port is found by number, target or name, and its slices by that port's name.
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
      - {path: "/0", pathType: Exact, backend: {service: {name: multi, port: {name: http}}}}
      - {path: "/1", pathType: Exact, backend: {service: {name: multi, port: {number: 9000}}}}
      - {path: "/2", pathType: Exact, backend: {service: {name: multi, port: {number: 82}}}}
      - {path: "/3", pathType: Exact, backend: {service: {name: unready, port: {number: 80}}}}
      - {path: "/4", pathType: Exact, backend: {service: {name: empty, port: {number: 80}}}}
      - {path: "/5", pathType: Exact, backend: {service: {name: wbe, port: {number: 80}}}}
      - {path: "/6", pathType: Exact, backend: {service: {name: external, port: {number: 443}}}}
      - {path: "/7", pathType: Exact, backend: {service: {name: external, port: {name: web}}}}
      - {path: "/8", pathType: Exact, backend: {service: {name: by-address, port: {number: 80}}}}
      - {path: "/9", pathType: Exact, backend: {service: {name: local, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {name: multi}
spec: {ports: [{name: http, port: 80, targetPort: app}, {name: admin, port: 81, targetPort: 9000}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: multi-1, labels: {kubernetes.io/service-name: multi}}
addressType: IPv4
ports: [{name: admin, port: 9000}, {name: http, port: 3000}]
endpoints: [{addresses: [10.0.1.2]}, {addresses: [10.0.1.1], conditions: {ready: true}}, {addresses: [10.0.1.3], conditions: {ready: false, serving: true}}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: multi-2, labels: {kubernetes.io/service-name: multi}}
addressType: IPv4
ports: [{name: http, port: 3000}]
endpoints: [{addresses: [10.0.1.1]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: multi-3, labels: {kubernetes.io/service-name: multi}}
addressType: IPv6
ports: [{name: http, port: 4000}]
endpoints: [{addresses: ["fd00::1"]}]
---
apiVersion: v1
kind: Service
metadata: {name: unready}
spec: {ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: unready, labels: {kubernetes.io/service-name: unready}}
addressType: IPv4
ports: [{port: 80}]
endpoints: [{addresses: [10.0.2.1], conditions: {ready: false}}]
---
apiVersion: v1
kind: Service
metadata: {name: empty}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: external}
spec: {type: ExternalName, externalName: db.example.com, ports: [{name: web, port: 80, targetPort: 8080}]}
---
apiVersion: v1
kind: Service
metadata: {name: by-address}
spec: {type: ExternalName, externalName: 192.0.2.1}
---
apiVersion: v1
kind: Service
metadata: {name: local}
spec: {type: ExternalName, externalName: localhost}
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
