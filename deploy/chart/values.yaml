# A value that ingress-nginx's chart has too has the same name here. The schema rejects any other.

fullnameOverride: ""
commonLabels: {}
imagePullSecrets: []

controller:
  # false leaves only narthex-aws.
  enabled: true
  image:
    registry: ""
    image: narthex
    # The chart's appVersion if empty.
    tag: ""
    digest: ""
    pullPolicy: IfNotPresent

  # Serve beside another controller, and write nothing to the cluster.
  shadow: false

  # Before an install or upgrade, stop it if narthex would refuse an Ingress of the cluster.
  check:
    enabled: false
    # warning, error or refusal
    failOn: refusal

  # The ConfigMap. See docs/reference/configmap.md.
  config: {}
  configAnnotations: {}
  allowSnippetAnnotations: false
  addHeaders: {}
  proxySetHeaders: {}

  # Flags by name, such as {default-ssl-certificate: shop/tls}. A list repeats its flag.
  extraArgs: {}
  extraEnvs: []

  ingressClass: nginx
  ingressClassResource:
    enabled: true
    name: nginx
    default: false
    controllerValue: k8s.io/ingress-nginx
    aliases: []
    annotations: {}
  ingressClassByName: false
  watchIngressWithoutClass: false
  enableAnnotationValidations: true
  enableTopologyAwareRouting: false
  scope:
    enabled: false
    # The release's if empty.
    namespace: ""
    namespaceSelector: ""

  electionID: ""
  # Status gets this Service's address if it is a LoadBalancer, and otherwise the nodes' addresses.
  publishService:
    enabled: true
    # NAMESPACE/NAME of another Service, whatever its type.
    pathOverride: ""
  reportNodeInternalIp: false

  containerPort:
    http: 80
    https: 443
  hostNetwork: false
  hostPort:
    # auto: if the Service is a ClusterIP, as nothing else would then lead in.
    enabled: auto
    ports:
      http: 80
      https: 443
  service:
    enabled: true
    # The release's full name if empty.
    name: ""
    # ClusterIP, NodePort or LoadBalancer
    type: ClusterIP
    annotations: {}
    labels: {}
    clusterIP: ""
    externalIPs: []
    externalTrafficPolicy: ""
    ipFamilies: []
    ipFamilyPolicy: ""
    loadBalancerClass: ""
    loadBalancerIP: ""
    loadBalancerSourceRanges: []
    sessionAffinity: ""
    appProtocol: true
    enableHttp: true
    enableHttps: true
    ports:
      http: 80
      https: 443
    targetPorts:
      http: http
      https: https
    nodePorts:
      http: ""
      https: ""
      tcp: {}
      udp: {}

  # Deployment or DaemonSet
  kind: Deployment
  replicaCount: 1
  # If empty, a new pod is ready before an old one stops, unless the two need the same ports of a node.
  updateStrategy: {}
  minReadySeconds: 0
  # For the PodDisruptionBudget, which exists with more than one replica. maxUnavailable wins.
  minAvailable: 1
  maxUnavailable: ""
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 11
    targetCPUUtilizationPercentage: 50
    # null, as memory follows the number of Ingresses, which more replicas do not lower.
    targetMemoryUtilizationPercentage: null
    behavior: {}
  autoscalingTemplate: []

  # How long a pod that is stopping still takes connections, while load balancers hear of it.
  shutdownGracePeriodSeconds: 10
  terminationGracePeriodSeconds: 300
  resources:
    requests:
      cpu: 100m
      memory: 90Mi
  # The volume at /tmp, where uploads are buffered.
  uploadVolumeSize: 10Gi

  annotations: {}
  labels: {}
  podAnnotations: {}
  podLabels: {}
  podSecurityContext: {}
  # Merged into the chart's own.
  containerSecurityContext: {}
  # If empty, replicas are spread over nodes and zones where that is possible.
  topologySpreadConstraints: []
  affinity: {}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  priorityClassName: ""
  dnsConfig: {}
  # ClusterFirst if empty, or with the host's network, ClusterFirstWithHostNet.
  dnsPolicy: ""
  hostAliases: []
  extraContainers: []
  extraInitContainers: []
  extraVolumeMounts: []
  extraVolumes: []

  admissionWebhooks:
    enabled: true
    failurePolicy: Ignore
    port: 8443
    timeoutSeconds: 5
    namespaceSelector: {}
    objectSelector: {}

  metrics:
    enabled: false
    # Also the port of the health check.
    port: 10254
    service:
      annotations: {}
      labels: {}
    serviceMonitor:
      enabled: false
      additionalLabels: {}
      namespace: ""
      scrapeInterval: 30s
      # Keeps an Ingress's namespace in the label namespace, where the dashboard and alerts expect it.
      honorLabels: true
      relabelings: []
      metricRelabelings: []
    prometheusRule:
      enabled: false
      additionalLabels: {}
      namespace: ""
      # Those of files/alerts.yaml if empty.
      rules: []
    # A ConfigMap for Grafana's sidecar.
    dashboard:
      enabled: false
      labels:
        grafana_dashboard: "1"

# Ports, each as in {5432: shop/database:5432}.
tcp: {}
udp: {}

# Serve Gateway API. Its own CRDs are not in this chart. See docs/gateway-api.md.
gatewayApi:
  # Give narthex the rights, and install what is turned on below.
  enabled: false
  # A second installation in one cluster needs another, and other names for its classes.
  controllerName: narthex.io/gateway
  # Each Gateway of this class gets an address of its own.
  gatewayClass:
    enabled: true
    name: narthex
  # Gateways of this class share the ports and the address of the Ingresses.
  sharedGatewayClass:
    enabled: true
    name: narthex-shared
  # Leave out the first class, and the right to write Services, which only its Gateways need.
  sharedOnly: false
  # A CIDR range. If empty, narthex makes a LoadBalancer Service for each Gateway of the first class.
  addressPool: ""
  # The RouteSettings CRD. It outlasts the release, and only one release in a cluster can have it.
  installRouteSettings: true

# Serve the AWS Load Balancer Controller's manifests from narthex's own proxy. See docs/alb.md.
alb:
  enabled: false
  # A CIDR range. If empty, narthex makes a Service for each load balancer.
  addressPool: ""
  ingressClassResource:
    enabled: true
    name: alb
  # Install the elbv2.k8s.aws CRDs that the cluster lacks. They outlast the release.
  installCRDs: true

# Have narthex-aws make AWS's own load balancers for those manifests. See docs/aws.md.
aws:
  enabled: false
  clusterName: ""
  # If empty, the SDK finds the region, and the nodes show the VPC.
  region: ""
  vpcId: ""
  image:
    # The controller's if empty.
    registry: ""
    image: narthex-aws
    tag: ""
    digest: ""
    pullPolicy: IfNotPresent
  extraArgs: {}
  extraEnvs: []
  ingressClassResource:
    enabled: true
    name: alb
  installCRDs: true
  # The AWS Load Balancer Controller's, so that in one namespace the two never write at once.
  electionID: aws-load-balancer-controller-leader
  serviceAccount:
    create: true
    name: ""
    # Such as eks.amazonaws.com/role-arn.
    annotations: {}
  # To use the node's IAM role, as kOps's add-on does. Each replica then needs a node of its own.
  hostNetwork: false
  dnsPolicy: ""
  replicaCount: 2
  resources:
    requests:
      cpu: 50m
      memory: 64Mi
  podAnnotations: {}
  podLabels: {}
  affinity: {}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  priorityClassName: ""

rbac:
  create: true
serviceAccount:
  create: true
  name: ""
  annotations: {}
