apiVersion: v1
kind: ServiceAccount
metadata:
  name: trimtab
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trimtab-scale
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: trimtab-scale}
subjects:
  - {kind: ServiceAccount, name: trimtab}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: trimtab-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: trimtab-lease}
subjects:
  - {kind: ServiceAccount, name: trimtab}
