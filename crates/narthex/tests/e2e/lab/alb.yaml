# What narthex needs beyond ingress-nginx's rights to serve ALBs and NLBs.
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: alb}
spec: {controller: ingress.k8s.aws/alb}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: narthex-alb}
rules:
- {apiGroups: [""], resources: [services/status], verbs: [update]}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
- {apiGroups: [elbv2.k8s.aws], resources: [ingressclassparams], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: narthex-alb, namespace: edge}
rules:
- {apiGroups: [""], resources: [services], verbs: [create, patch, delete]}
- {apiGroups: [apps], resources: [replicasets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: narthex-alb}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: narthex-alb}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: narthex}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: narthex-alb, namespace: edge}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: narthex-alb}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: narthex}]
