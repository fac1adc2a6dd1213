# All that a `kubernetes` target needs. Bind it in each namespace whose workloads Trimtab scales.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trimtab-scale
rules:
  - apiGroups: [apps]
    resources: [deployments/scale, statefulsets/scale]
    verbs: [get, patch]
