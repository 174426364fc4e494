# Admitted: it tolerates the GPU pool and selects it.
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
        nvidia.com/gpu.present: "true"
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: gpu-agent
          image: registry.example/gpu-agent:1.0
          resources:
            requests: {cpu: 100m, memory: 64Mi}
