# Rendered from the chart with its default values, by scripts/render-install.
apiVersion: v1
kind: Namespace
metadata:
  name: narthex
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: narthex
  namespace: narthex
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: narthex
    app.kubernetes.io/name: narthex
    app.kubernetes.io/part-of: narthex
    app.kubernetes.io/version: 0.1.0
automountServiceAccountToken: true
---
apiVersion: v1
kind: Secret
metadata:
  name: narthex-admission
  namespace: narthex
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: narthex
    app.kubernetes.io/name: narthex
    app.kubernetes.io/part-of: narthex
    app.kubernetes.io/version: 0.1.0
---
apiVersion: v1
kind: Secret
metadata:
  name: narthex-peers
  namespace: narthex
  labels:
    app.kubernetes.io/component: peers
    app.kubernetes.io/instance: narthex
    app.kubernetes.io/name: narthex
    app.kubernetes.io/part-of: narthex
    app.kubernetes.io/version: 0.1.0
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: narthex
  namespace: narthex
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: narthex
    app.kubernetes.io/name: narthex
    app.kubernetes.io/part-of: narthex
    app.kubernetes.io/version: 0.1.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: narthex
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: narthex
    app.kubernetes.io/name: narthex
    app.kubernetes.io/part-of: narthex
    app.kubernetes.io/version: 0.1.0
rules:
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: [narthex-admission]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [narthex-admission]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: narthex-ingresses
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: narthex
    app.kubernetes.io/name: narthex
    app.kubernetes.io/part-of: narthex
    app.kubernetes.io/version: 0.1.0
rules:
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps, secrets, services], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: narthex
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: narthex
    app.kubernetes.io/name: narthex
    app.kubernetes.io/part-of: narthex
    app.kubernetes.io/version: 0.1.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: narthex}
subjects:
  - {kind: ServiceAccount, name: narthex, namespace: narthex}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: narthex-ingresses
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: narthex
    app.kubernetes.io/name: narthex
    app.kubernetes.io/part-of: narthex
    app.kubernetes.io/version: 0.1.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: narthex-ingresses}
subjects:
  - {kind: ServiceAccount, name: narthex, namespace: narthex}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: narthex
  namespace: narthex
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: narthex
    app.kubernetes.io/name: narthex
    app.kubernetes.io/part-of: narthex
    app.kubernetes.io/version: 0.1.0
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [narthex-leader], verbs: [get, update]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [narthex-admission], verbs: [get, update]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [narthex-peers], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: narthex
  namespace: narthex
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: narthex
    app.kubernetes.io/name: narthex
    app.kubernetes.io/part-of: narthex
    app.kubernetes.io/version: 0.1.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: narthex}
subjects:
  - {kind: ServiceAccount, name: narthex, namespace: narthex}
---
apiVersion: v1
kind: Service
metadata:
  name: narthex-admission
  namespace: narthex
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: narthex
    app.kubernetes.io/name: narthex
    app.kubernetes.io/part-of: narthex
    app.kubernetes.io/version: 0.1.0
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: "narthex"
    app.kubernetes.io/instance: "narthex"
    app.kubernetes.io/component: controller
  ports:
    - {name: https-webhook, port: 443, targetPort: webhook, appProtocol: https}
---
apiVersion: v1
kind: Service
metadata:
  name: narthex-peers
  namespace: narthex
  labels:
    app.kubernetes.io/component: peers
    app.kubernetes.io/instance: narthex
    app.kubernetes.io/name: narthex
    app.kubernetes.io/part-of: narthex
    app.kubernetes.io/version: 0.1.0
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: "narthex"
    app.kubernetes.io/instance: "narthex"
    app.kubernetes.io/component: controller
  ports:
    - {name: peers, port: 10247, protocol: UDP}
---
apiVersion: v1
kind: Service
metadata:
  name: narthex
  namespace: narthex
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: narthex
    app.kubernetes.io/name: narthex
    app.kubernetes.io/part-of: narthex
    app.kubernetes.io/version: 0.1.0
spec:
  type: LoadBalancer
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  selector:
    app.kubernetes.io/name: "narthex"
    app.kubernetes.io/instance: "narthex"
    app.kubernetes.io/component: controller
  ports:
    - name: http
      port: 80
      protocol: TCP
      targetPort: http
      appProtocol: http
    - name: https
      port: 443
      protocol: TCP
      targetPort: https
      appProtocol: https
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: narthex
  namespace: narthex
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: narthex
    app.kubernetes.io/name: narthex
    app.kubernetes.io/part-of: narthex
    app.kubernetes.io/version: 0.1.0
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: "narthex"
      app.kubernetes.io/instance: "narthex"
      app.kubernetes.io/component: controller
  replicas: 1
  revisionHistoryLimit: 10
  minReadySeconds: 0
  strategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: narthex
        app.kubernetes.io/name: narthex
        app.kubernetes.io/part-of: narthex
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: narthex
      automountServiceAccountToken: true
      terminationGracePeriodSeconds: 300
      dnsPolicy: ClusterFirst
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: "narthex"
              app.kubernetes.io/instance: "narthex"
              app.kubernetes.io/component: controller
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: "narthex"
              app.kubernetes.io/instance: "narthex"
              app.kubernetes.io/component: controller
      containers:
        - name: controller
          image: "narthex:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - "--buffer-space=10240"
            - "--configmap=narthex/narthex"
            - "--controller-class=k8s.io/ingress-nginx"
            - "--election-id=narthex-leader"
            - "--healthz-port=10254"
            - "--http-port=80"
            - "--https-port=443"
            - "--ingress-class=nginx"
            - "--peer-secret=narthex/narthex-peers"
            - "--peer-service=narthex/narthex-peers"
            - "--post-shutdown-grace-period=0"
            - "--publish-service=narthex/narthex"
            - "--shutdown-grace-period=10"
            - "--validating-webhook=:8443"
            - "--webhook-name=narthex-admission"
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - name: http
              containerPort: 80
              protocol: TCP
            - name: https
              containerPort: 443
              protocol: TCP
            - name: metrics
              containerPort: 10254
              protocol: TCP
            - name: webhook
              containerPort: 8443
              protocol: TCP
          livenessProbe:
            failureThreshold: 5
            httpGet:
              path: /healthz
              port: 10254
              scheme: HTTP
            initialDelaySeconds: 10
            periodSeconds: 10
            successThreshold: 1
            timeoutSeconds: 1
          readinessProbe:
            failureThreshold: 3
            httpGet:
              path: /healthz
              port: 10254
              scheme: HTTP
            initialDelaySeconds: 10
            periodSeconds: 10
            successThreshold: 1
            timeoutSeconds: 1
          resources:
            requests:
              cpu: 100m
              memory: 90Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              add:
              - NET_BIND_SERVICE
              drop:
              - ALL
            readOnlyRootFilesystem: true
            runAsGroup: 82
            runAsNonRoot: true
            runAsUser: 101
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - {name: uploads, mountPath: /tmp}
      volumes:
        - name: uploads
          emptyDir: {sizeLimit: 10Gi}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: nginx
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: narthex
    app.kubernetes.io/name: narthex
    app.kubernetes.io/part-of: narthex
    app.kubernetes.io/version: 0.1.0
spec:
  controller: k8s.io/ingress-nginx
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: narthex-admission
  labels:
    app.kubernetes.io/component: admission-webhook
    app.kubernetes.io/instance: narthex
    app.kubernetes.io/name: narthex
    app.kubernetes.io/part-of: narthex
    app.kubernetes.io/version: 0.1.0
webhooks:
  - name: ingresses.narthex.io
    failurePolicy: Fail
    matchPolicy: Equivalent
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: narthex-admission, namespace: narthex, port: 443, path: /networking/v1/ingresses}
    rules:
      - {apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses], operations: [CREATE, UPDATE]}
