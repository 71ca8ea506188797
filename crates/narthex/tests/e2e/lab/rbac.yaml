# The rights that ingress-nginx's chart gives its controller, and no others.
apiVersion: v1
kind: Namespace
metadata: {name: edge}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: nginx}
spec: {controller: k8s.io/ingress-nginx}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: narthex}
rules:
- {apiGroups: [""], resources: [configmaps, endpoints, namespaces, pods, secrets], verbs: [list, watch]}
- {apiGroups: [""], resources: [nodes, services], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
- {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list, watch]}
- {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [update]}
- {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: narthex, namespace: edge}
rules:
- {apiGroups: [""], resources: [configmaps, endpoints, namespaces, pods, secrets], verbs: [get]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [leader], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: narthex}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: narthex}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: narthex}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: narthex, namespace: edge}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: narthex}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: narthex}]
