# docs/recipes/install-with-kubectl.md shows an overlay with your own image and policy.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - daemonguard.yaml
images:
  - name: daemonguard
    newName: daemonguard # No image is published: build one, and name it here.
