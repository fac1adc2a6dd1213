apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - role.yaml
  - lease-role.yaml
  - account.yaml
  - host.yaml
images:
  # Set newName to where you pushed the image.
  - {name: trimtab, newName: trimtab, newTag: 0.2.0}
configMapGenerator:
  - name: trimtab-policies
    files: [policies/workers.yaml]
    # Under a fixed name an edit is reloaded. A new name would restart the pods.
    options: {disableNameSuffixHash: true}
