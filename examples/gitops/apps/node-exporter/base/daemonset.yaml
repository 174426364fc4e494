apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-exporter
spec:
  selector:
    matchLabels: {app: node-exporter}
  template:
    metadata:
      labels: {app: node-exporter}
    spec:
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - key: nvidia.com/gpu  # only prod has GPUs
          operator: Exists
          effect: NoSchedule
      containers:
        - name: node-exporter
          image: registry.example/node-exporter
