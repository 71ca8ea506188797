{{- $labels := include "labels" "controller" }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: ingress-nginx}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: ingress-nginx, labels: {{ $labels }}}
rules:
  - {apiGroups: [""], resources: [configmaps, endpoints, namespaces, pods, secrets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes, services], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses, ingresses], verbs: [get, list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: ingress-nginx}
rules:
  - {apiGroups: [""], resources: [configmaps, endpoints, namespaces, pods, secrets], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [ingress-nginx-leader], verbs: [get, update]}
{{- range list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}Binding
metadata: {name: ingress-nginx, labels: {{ $labels }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ . }}, name: ingress-nginx}
subjects: [{kind: ServiceAccount, name: ingress-nginx, namespace: {{ $.Release.Namespace }}}]
{{- end }}
