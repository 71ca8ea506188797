image: ""
cert: ""
key: ""
controller:
  configAnnotations: {}
  extraArgs: {}
  ingressClassResource: {annotations: {}}
  service: {annotations: {}}
