controller:
  image: {repository: example.test/ingress-nginx/controller, tag: v1.15.1}
  replicaCount: 1
  config: {}
  addHeaders: {}
  extraArgs: {}
  ingressClass: nginx
  ingressClassResource: {name: nginx, controllerValue: k8s.io/ingress-nginx}
  readinessProbe: {initialDelaySeconds: 10}
  service:
    type: LoadBalancer
    internal: {enabled: false}
  admissionWebhooks: {enabled: true}
  metrics:
    enabled: false
    service: {servicePort: 10254}
defaultBackend:
  enabled: false
  image: {repository: example.test/defaultbackend, tag: "1.5"}
tcp: {}
