# Values for ingress-nginx's chart with two load balancers, a class of their own and error pages.
controller:
  replicaCount: 3
  ingressClass: public
  ingressClassResource: {name: public, controllerValue: example.com/public}
  watchIngressWithoutClass: true
  config:
    custom-http-errors: "502,503,504"
  addHeaders: {X-Frame-Options: DENY}
  service:
    externalTrafficPolicy: Local
    internal:
      enabled: true
      annotations:
        service.beta.kubernetes.io/azure-load-balancer-internal: "true"
  readinessProbe: {initialDelaySeconds: 20}
  topologySpreadConstraints:
    - topologyKey: topology.kubernetes.io/zone
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          app.kubernetes.io/name: '{{ include "ingress-nginx.name" . }}'
  admissionWebhooks: {enabled: false}
defaultBackend:
  enabled: true
tcp:
  "22": git/ssh:22
