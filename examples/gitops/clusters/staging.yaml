# Shaped like `kubectl get nodes -o yaml`. Make yours with `daemonguard snapshot`.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: web-1
      labels: {kubernetes.io/os: linux, eks.amazonaws.com/nodegroup: web}
  - apiVersion: v1
    kind: Node
    metadata:
      name: web-2
      labels: {kubernetes.io/os: linux, eks.amazonaws.com/nodegroup: web}
