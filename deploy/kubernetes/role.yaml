# All that a `kubernetes` target needs. Bind it in each namespace whose workloads Trimtab scales.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: trimtab-scale
rules:
  - apiGroups: [apps]
    resources: [deployments/scale, statefulsets/scale]
    verbs: [get, patch]
  # For another resource, add a rule like this:
  # - {apiGroups: [argoproj.io], resources: [rollouts/scale], verbs: [get, patch]}
  # A rule with `track: {average: …}` uses the next to see how many pods are ready.
  - apiGroups: [apps]
    resources: [deployments/status, statefulsets/status]
    verbs: [get]
  # Without the next rule all works, but changes are not recorded as Events.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
