# Values for ingress-nginx's chart under an umbrella chart, with some that ask for nothing.
enabled: true  # the condition of an umbrella chart
controller:
  service:
    type: LoadBalancer
  ingressClassResource:
    name: external
    controllerValue: k8s.io/external
    parameters: {}
  metrics:
    enabled: true
    service:
      servicePort: 9090
    serviceMonitor:
      enabled: true
      namespaceSelector: {any: true}
defaultBackend:
  enabled: false
