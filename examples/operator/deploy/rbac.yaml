# Give the clusters a namespace of their own: the gate may update any ConfigMap in it.
apiVersion: v1
kind: ServiceAccount
metadata: {name: etcd-operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: etcd-operator}
rules:
  - {apiGroups: [quorate.example.com], resources: [etcdclusters], verbs: [get, list, watch]}
  - {apiGroups: [quorate.example.com], resources: [etcdclusters/status], verbs: [update]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch, create, update]}
  - {apiGroups: [""], resources: [services, configmaps], verbs: [get, create, update]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list, delete]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, create, update]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: etcd-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: etcd-operator}
subjects: [{kind: ServiceAccount, name: etcd-operator}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: etcd-gate}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: etcd-gate}
rules:
  - {apiGroups: [quorate.example.com], resources: [etcdclusters], verbs: [get]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: etcd-gate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: etcd-gate}
subjects: [{kind: ServiceAccount, name: etcd-gate}]
