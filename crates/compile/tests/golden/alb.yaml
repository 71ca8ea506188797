# flags: --lb-address-pool=10.9.0.0/24
# One group of three, of which the last is broken in several ways, and an NLB.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  annotations:
    kubernetes.io/ingress.class: alb
    alb.ingress.kubernetes.io/group.name: site
    alb.ingress.kubernetes.io/scheme: internet-facing
    alb.ingress.kubernetes.io/target-type: ip
    alb.ingress.kubernetes.io/load-balancer-attributes: idle_timeout.timeout_seconds=30
    alb.ingress.kubernetes.io/actions.split: >
      {"Type": "forward", "ForwardConfig": {"TargetGroups": [
        {"ServiceName": "web", "ServicePort": "http", "Weight": 9}, {"TargetGroupArn": "arn:aws:x", "Weight": 1}]}}
    nginx.ingress.kubernetes.io/rewrite-target: /$1
spec:
  rules:
  - host: shop.test
    http:
      paths:
      - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /new/(.*), pathType: ImplementationSpecific, backend: {service: {name: split, port: {name: use-annotation}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: plain
  annotations:
    kubernetes.io/ingress.class: alb
    alb.ingress.kubernetes.io/group.name: site
    alb.ingress.kubernetes.io/healthcheck-pth: /ready
    alb.ingress.kubernetes.io/healthy-threshold-count: "11"
    alb.ingress.kubernetes.io/listener-attributes.HTTPS-443: routing.http.response.server.enabled=false
    alb.ingress.kubernetes.io/load-balancer-attributes: idle_timeout.timeout_seconds=40,routing.http2.enabld=false
    alb.ingress.kubernetes.io/target-group-attributes: stickiness.enabled=true,stickiness.type=source_ip
spec:
  tls: [{hosts: [plain.test]}]
  rules:
  - host: plain.test
    http:
      paths:
      - {path: /a, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
      - {path: /b/*, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: walled
  annotations:
    kubernetes.io/ingress.class: alb
    alb.ingress.kubernetes.io/group.name: site
    alb.ingress.kubernetes.io/auth-type: cognito
    alb.ingress.kubernetes.io/actions.moved: '{"type": "redirect", "redirectConfig": {"statusCode": 301}}'
spec:
  defaultBackend: {service: {name: moved, port: {name: use-annotation}}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {ports: [{name: http, port: 80, targetPort: 8080}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: web, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{name: http, port: 8080}]
endpoints: [{addresses: [10.0.0.1]}, {addresses: [10.0.0.2], conditions: {ready: false}}]
---
apiVersion: v1
kind: Service
metadata:
  name: db
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-proxy-protocol: "*"
    service.beta.kubernetes.io/aws-load-balancer-target-group-attributes: preserve_client_ip.enabled=true
    service.beta.kubernetes.io/aws-load-balancer-subnets: a,b
    service.beta.kubernetes.io/azure-load-balancer-internal: "true"
spec:
  type: LoadBalancer
  loadBalancerClass: service.k8s.aws/nlb
  ports: [{port: 5432, nodePort: 30432}]
---
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata: {name: ready}
  status: &ready
    addresses: [{type: InternalIP, address: 10.1.0.1}]
    conditions: [{type: Ready, status: "True"}]
- apiVersion: v1
  kind: Node
  metadata: {name: excluded, labels: {node.kubernetes.io/exclude-from-external-load-balancers: ""}}
  status: {<<: *ready, addresses: [{type: InternalIP, address: 10.1.0.2}]}
- apiVersion: v1
  kind: Node
  metadata: {name: down}
  status: {addresses: [{type: InternalIP, address: 10.1.0.3}]}
