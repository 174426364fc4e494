# Warned: a toleration does not attract, so it also runs on the plain nodes.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpu-agent
  namespace: ml
spec:
  selector:
    matchLabels: {app: gpu-agent}
  template:
    metadata:
      labels: {app: gpu-agent}
    spec:
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: gpu-agent
          image: registry.example/gpu-agent:1.0
          resources:
            requests: {cpu: 100m, memory: 64Mi}
