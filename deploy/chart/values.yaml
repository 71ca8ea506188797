# The values of ingress-nginx's chart mean the same here, and have the same defaults. See docs/migration.md.

# With another name than narthex, the release is a moved one: its objects have the names that ingress-nginx's
# chart gives them, and a value that neither chart knows is ignored, as it is there. Otherwise that is an error.
nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""
commonLabels: {}
imagePullSecrets: []
revisionHistoryLimit: 10
global:
  image:
    # For each image that names no registry of its own.
    registry: ""

controller:
  # false leaves only narthex-aws.
  enabled: true
  name: controller
  containerName: controller
  image:
    registry: ""
    image: narthex
    # Both of those in one.
    repository: ""
    # The chart's appVersion if empty.
    tag: ""
    digest: ""
    pullPolicy: IfNotPresent
    runAsNonRoot: true
    runAsUser: 101
    runAsGroup: 82
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    seccompProfile:
      type: RuntimeDefault

  # Serve beside another controller, and write nothing to the cluster.
  shadow: false

  # Also serve HTTP/3, on UDP ports beside those for HTTPS. See docs/http3.md.
  http3:
    enabled: false
    # The port that clients are told to use. 0 is the one that they have dialled.
    advertisedPort: 0

  # Have the replicas count together for global-rate-limit, and refresh a sign-in once. See docs/global-limits.md.
  peers:
    enabled: true
    # Of UDP, between narthex's pods.
    port: 10247
  # A Redis or Valkey server, for exact counts.
  redis:
    # Such as redis://valkey.cache:6379.
    url: ""
    # A Secret in this namespace with the key password.
    secretName: ""

  # The gate. Before an install or upgrade, it stops one that would lose or refuse an Ingress.
  check:
    # auto: before each upgrade of a moved release.
    enabled: auto
    # warning, error or refusal
    failOn: refusal

  # The ConfigMap. See docs/reference/configmap.md.
  config: {}
  configAnnotations: {}
  # Where narthex reads that ConfigMap, and those of tcp and udp, if not in its own namespace.
  configMapNamespace: ""
  tcp:
    configMapNamespace: ""
    annotations: {}
  udp:
    configMapNamespace: ""
    annotations: {}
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
    parameters: {}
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
  electionTTL: ""
  disableLeaderElection: false
  # Status gets the Service's address if it is a LoadBalancer or the release is a moved one, and otherwise the nodes'.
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
    # true, false, or auto: if the Service is a ClusterIP, as nothing else would then lead in.
    enabled: false
    ports:
      http: 80
      https: 443
  service:
    enabled: true
    # The workload's if empty, and in a moved release.
    name: ""
    # LoadBalancer, NodePort or ClusterIP
    type: LoadBalancer
    annotations: {}
    labels: {}
    # These, allocateLoadBalancerNodePorts and healthCheckNodePort are the Service's own fields.
    clusterIP: ""
    clusterIPs: []
    externalIPs: []
    externalTrafficPolicy: ""
    ipFamilies: [IPv4]
    ipFamilyPolicy: SingleStack
    loadBalancerClass: ""
    loadBalancerIP: ""
    loadBalancerSourceRanges: []
    sessionAffinity: ""
    trafficDistribution: ""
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
    external:
      enabled: true
      labels: {}
    # A second Service, which needs the annotations that make a load balancer internal.
    internal:
      enabled: false
      annotations: {}
      labels: {}
      # The first Service's if empty, as are ports and targetPorts.
      type: ""
      ports: {}
      targetPorts: {}
      clusterIP: ""
      clusterIPs: []
      externalIPs: []
      externalTrafficPolicy: ""
      ipFamilies: [IPv4]
      ipFamilyPolicy: SingleStack
      loadBalancerClass: ""
      loadBalancerIP: ""
      loadBalancerSourceRanges: []
      sessionAffinity: ""
      trafficDistribution: ""
      appProtocol: true
      nodePorts:
        http: ""
        https: ""
        tcp: {}
        udp: {}
  # Lets in only what goes to the pod's ports.
  networkPolicy:
    enabled: false

  # Deployment or DaemonSet
  kind: Deployment
  replicaCount: 1
  # If empty, a new pod is ready before an old one stops, unless the two need the same ports of a node.
  # A moved release has Kubernetes's default instead.
  updateStrategy: {}
  minReadySeconds: 0
  progressDeadlineSeconds: 0
  # For the PodDisruptionBudget, which exists with more than one replica. maxUnavailable wins.
  minAvailable: 1
  maxUnavailable: ""
  unhealthyPodEvictionPolicy: ""
  autoscaling:
    enabled: false
    annotations: {}
    minReplicas: 1
    maxReplicas: 11
    targetCPUUtilizationPercentage: 50
    # null suits narthex better, as memory follows the number of Ingresses, which more replicas do not lower.
    targetMemoryUtilizationPercentage: 50
    behavior: {}
  autoscalingTemplate: []
  # Instead of autoscaling.
  keda:
    enabled: false
    apiVersion: keda.sh/v1alpha1
    minReplicas: 1
    maxReplicas: 11
    pollingInterval: 30
    cooldownPeriod: 300
    restoreToOriginalReplicaCount: false
    fallback: {}
    triggers: []
    behavior: {}
    scaledObject:
      annotations: {}

  healthCheckPath: /healthz
  healthCheckHost: ""
  startupProbe: {}
  livenessProbe:
    httpGet: {path: /healthz, port: 10254, scheme: HTTP}
    initialDelaySeconds: 10
    periodSeconds: 10
    timeoutSeconds: 1
    successThreshold: 1
    failureThreshold: 5
  readinessProbe:
    httpGet: {path: /healthz, port: 10254, scheme: HTTP}
    initialDelaySeconds: 10
    periodSeconds: 10
    timeoutSeconds: 1
    successThreshold: 1
    failureThreshold: 3
  # The image has no shell for a hook to run.
  lifecycle: {}

  # How long a pod that is stopping still takes connections, while load balancers hear of it.
  shutdownGracePeriodSeconds: 10
  terminationGracePeriodSeconds: 300
  resources:
    requests:
      cpu: 100m
      memory: 90Mi
  resizePolicy: []
  # The volume at /tmp, where uploads are buffered.
  uploadVolumeSize: 10Gi

  annotations: {}
  labels: {}
  podAnnotations: {}
  podLabels: {}
  podSecurityContext: {}
  sysctls: {}
  # Merged into what image gives. In a moved release it replaces that.
  containerSecurityContext: {}
  # If empty, replicas are spread over nodes and zones where that is possible, but not in a moved release.
  topologySpreadConstraints: []
  affinity: {}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  priorityClassName: ""
  runtimeClassName: ""
  shareProcessNamespace: false
  dnsConfig: {}
  # ClusterFirst if empty. With the host's network it is ClusterFirstWithHostNet, but not in a moved release.
  dnsPolicy: ""
  hostAliases: []
  extraContainers: []
  extraInitContainers: []
  extraVolumeMounts: []
  extraVolumes: []

  admissionWebhooks:
    enabled: true
    name: admission
    annotations: {}
    labels: {}
    # Fail or Ignore
    failurePolicy: Fail
    port: 8443
    # Kubernetes's default if 0.
    timeoutSeconds: 0
    namespaceSelector: {}
    objectSelector: {}
    # Where a certificate that narthex does not make is mounted.
    certificate: /usr/local/certificates/cert
    key: /usr/local/certificates/key
    service:
      type: ClusterIP
      servicePort: 443
      annotations: {}
      externalIPs: []
      loadBalancerSourceRanges: []
    patch:
      # narthex makes the certificate. If false, put cert and key into the Secret FULLNAME-admission, and set the caBundle.
      enabled: true
      # These are for the gate's Job.
      labels: {}
      podAnnotations: {}
      priorityClassName: ""
      runtimeClassName: ""
      tolerations: []
      networkPolicy:
        enabled: false
    # cert-manager makes the certificate.
    certManager:
      enabled: false
      # A self-signed authority if empty.
      issuerRef: {}
      rootCert:
        duration: ""
        revisionHistoryLimit: 0
      admissionCert:
        duration: ""
        revisionHistoryLimit: 0

  metrics:
    enabled: false
    # Also the port of the health check. In a moved release, extraArgs.healthz-port moves that.
    port: 10254
    portName: metrics
    service:
      enabled: true
      type: ClusterIP
      servicePort: 10254
      annotations: {}
      labels: {}
      externalIPs: []
      loadBalancerSourceRanges: []
    serviceMonitor:
      enabled: false
      additionalLabels: {}
      annotations: {}
      namespace: ""
      namespaceSelector: {}
      scrapeInterval: 30s
      scrapeTimeout: ""
      # If false, an Ingress's namespace is in the label exported_namespace, where ingress-nginx's dashboard reads it.
      honorLabels: false
      jobLabel: ""
      targetLabels: []
      relabelings: []
      metricRelabelings: []
      labelLimit: 0
      labelNameLengthLimit: 0
      labelValueLengthLimit: 0
      sampleLimit: 0
      targetLimit: 0
    prometheusRule:
      enabled: false
      additionalLabels: {}
      annotations: {}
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
portNamePrefix: ""

# Pods that answer the requests that match no rule, and serve the pages of custom-http-errors.
defaultBackend:
  enabled: false
  name: defaultbackend
  image:
    # global.image.registry if empty, or else Kubernetes's own.
    registry: ""
    image: defaultbackend-amd64
    repository: ""
    tag: "1.5"
    digest: ""
    pullPolicy: IfNotPresent
    runAsNonRoot: true
    runAsUser: 65534
    runAsGroup: 65534
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    seccompProfile:
      type: RuntimeDefault
  port: 8080
  extraArgs: {}
  extraEnvs: []
  extraConfigMaps: []
  extraVolumeMounts: []
  extraVolumes: []
  livenessProbe:
    initialDelaySeconds: 30
    periodSeconds: 10
    timeoutSeconds: 5
    successThreshold: 1
    failureThreshold: 3
  readinessProbe:
    initialDelaySeconds: 0
    periodSeconds: 5
    timeoutSeconds: 5
    successThreshold: 1
    failureThreshold: 6
  service:
    type: ClusterIP
    servicePort: 80
    annotations: {}
    clusterIPs: []
    externalIPs: []
    loadBalancerSourceRanges: []
  networkPolicy:
    enabled: false
  serviceAccount:
    create: true
    name: ""
    automountServiceAccountToken: true
  replicaCount: 1
  updateStrategy: {}
  minReadySeconds: 0
  minAvailable: 1
  maxUnavailable: ""
  unhealthyPodEvictionPolicy: ""
  autoscaling:
    enabled: false
    annotations: {}
    minReplicas: 1
    maxReplicas: 2
    targetCPUUtilizationPercentage: 50
    targetMemoryUtilizationPercentage: 50
  resources: {}
  labels: {}
  podAnnotations: {}
  podLabels: {}
  podSecurityContext: {}
  containerSecurityContext: {}
  topologySpreadConstraints: []
  affinity: {}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  priorityClassName: ""
  runtimeClassName: ""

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

# Serve the manifests of F5's NGINX Ingress Controller. See docs/f5.md.
f5:
  enabled: false
  # The entries of its ConfigMap. controller.config has no say in its hosts.
  config: {}
  enableSnippets: false
  enableTLSPassthrough: false
  # Each is NAMESPACE/NAME. Publish the ports of a GlobalConfiguration in a Service of your own.
  globalConfiguration: ""
  wildcardTLSSecret: ""
  # narthex serves every class of that controller's, so the one that the cluster has will do.
  ingressClassResource:
    enabled: false
    name: f5
  # Install the k8s.nginx.org CRDs that the cluster lacks. They outlast the release.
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
  # Where it may get the Secrets that Ingresses name, for sign-in and for imports into ACM. "*" is everywhere.
  secretNamespaces: []
  # Gives each new LoadBalancer Service that has no class the one for NLBs.
  enableServiceMutatorWebhook: false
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
  # With controller.scope, no right outside the release's namespace, not even to read IngressClasses.
  scope: false
serviceAccount:
  create: true
  name: ""
  annotations: {}
  automountServiceAccountToken: true
