# All that --leader-lease needs, in the namespace of the Lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trimtab-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
